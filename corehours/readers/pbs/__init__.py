"""PBS Professional, OpenPBS and Torque."""

from corehours.readers.traits import Traits

TRAITS = Traits(can_run_on_no_cores=True)
