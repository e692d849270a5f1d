"""The small process that starts one job at a time, outlives the scheduler, and writes down how it ended.

It runs without site-packages and is counted in every running job's memory, so it imports very little.
"""
