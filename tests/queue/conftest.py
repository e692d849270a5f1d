import pytest

from tests.fake_nvml import fake_nvml_environment


@pytest.fixture
def machine(lab):
    """Puts the lab on one of the stand-in NVML's machines, and gives the folder of its state."""

    def use(name, settings=""):
        folder = lab.folder / "nvml"
        lab.env.update(fake_nvml_environment(folder, name))
        lab.settings(settings)
        return folder

    return use
