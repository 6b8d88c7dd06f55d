"""The parts of sacct --json that are read."""

from typing import Any

from msgspec import field

from corehours.readers.jsonshapes import Shape, Text


# It is hashed by identity, since its values may be anything.
class WrappedNumber(Shape, eq=False, frozen=True):
    """Since 23.02, each release has written more of its numbers in this way."""

    set: Any = None
    infinite: Any = None
    number: Any = None


Number = int | float | WrappedNumber | None


class TresAmount(Shape, frozen=True):
    type: Text = None
    name: Text = None
    count: Number = None


class CpuTime(Shape, frozen=True):
    seconds: Number = None
    microseconds: Number = None


class StepTime(Shape, frozen=True):
    start: Number = None
    user: CpuTime = CpuTime()
    system: CpuTime = CpuTime()
    total: CpuTime = CpuTime()


class JobTime(StepTime, frozen=True):
    submission: Number = None
    eligible: Number = None
    end: Number = None
    elapsed: Number = None
    suspended: Number = None
    limit: Number = None


class StepUsage(Shape, frozen=True):
    max: tuple[TresAmount, ...] = ()
    total: tuple[TresAmount, ...] = ()


class StepTres(Shape, frozen=True):
    requested: StepUsage = StepUsage()


class StepTasks(Shape, frozen=True):
    count: Number = None


class SacctStep(Shape, frozen=True):
    state: Any = None
    time: StepTime = StepTime()
    tasks: StepTasks = StepTasks()
    tres: StepTres = StepTres()


class JobTres(Shape, frozen=True):
    allocated: tuple[TresAmount, ...] = ()
    requested: tuple[TresAmount, ...] = ()


class JobArray(Shape, frozen=True):
    job_id: Number = None
    task_id: Number = None
    task: Text = None


class Heterogeneous(Shape, frozen=True):
    job_id: Number = None
    job_offset: Number = None


class JobAssociation(Shape, frozen=True):
    user: Text = None
    account: Text = None


class JobComment(Shape, frozen=True):
    administrator: Text = None


class JobState(Shape, frozen=True):
    current: Any = None


class ExitSignal(Shape, frozen=True):
    id: Number = None
    signal_id: Number = None


class ExitCode(Shape, frozen=True):
    status: Any = None
    return_code: Number = None
    signal: ExitSignal = ExitSignal()


class JobRequirements(Shape, frozen=True):
    cpus: Number = field(name="CPUs", default=None)
    memory_per_cpu: Number = None
    memory_per_node: Number = None


class JobReservation(Shape, frozen=True):
    id: Number = None
    name: Text = None


class Wckey(Shape, frozen=True):
    wckey: Text = None


class SacctJob(Shape, frozen=True):
    job_id: Number = None
    allocation_nodes: Number = None
    name: Text = None
    user: Text = None
    group: Text = None
    account: Text = None
    cluster: Text = None
    partition: Text = None
    qos: Text = None
    constraints: Text = None
    licenses: Text = None
    nodes: Text = None
    array: JobArray = JobArray()
    het: Heterogeneous = Heterogeneous()
    association: JobAssociation = JobAssociation()
    comment: JobComment = JobComment()
    state: JobState = JobState()
    exit_code: ExitCode = ExitCode()
    required: JobRequirements = JobRequirements()
    reservation: JobReservation = JobReservation()
    wckey: Wckey = Wckey()
    time: JobTime = JobTime()
    tres: JobTres = JobTres()
    steps: tuple[SacctStep, ...] = ()
