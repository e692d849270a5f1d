from gputui.core.learning import Steady
from gputui.devices.model import Device, GpuProcess, Reading
from gputui.devices.settling import Settling
from tests.core.rig import Rig


class Course:
    def __init__(self):
        rig = Rig()
        self.job, self.settling, self.now = rig.add(), Settling(), 0
        rig.step()

    def run(self, seconds, memory, load=50):
        for _ in range(seconds):
            self.now += 1
            device = Device("0", 0, utilization=load, processes=[GpuProcess(9, memory, True, job=1)])
            settled = self.settling.note(Reading([device], taken_at=self.now, attempts={1: 1}), [self.job])
        return settled[0][1] if settled else None


def test_time_spent_loading_data_does_not_count():
    course = Course()
    assert course.run(600, 500, load=0) is None
    assert course.run(25, 4000) is None
    assert course.run(10, 4000) == Steady(4000, False, 50)


def test_growth_starts_the_wait_again_and_validation_shortens_it():
    course = Course()
    course.run(20, 4000)
    course.settling.validated.add((1, 1))
    assert course.run(2, 9000) is None
    assert course.run(10, 4000) == Steady(9000, True, 50)


def test_a_gpu_is_full_only_if_it_has_been_for_a_while():
    course = Course()
    course.run(5, 100, load=20)
    course.run(1, 100, load=100)
    assert not course.settling.is_full("0")
    course.run(4, 100, load=100)
    assert course.settling.is_full("0")
