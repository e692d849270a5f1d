"""The command line. A verb imports only what it needs."""
