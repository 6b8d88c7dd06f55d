"""The [energy] section, which a cluster may have too."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationInfo, field_validator

from corehours.core.settings.base import Section, SitePath, Zone, prices_by_name

# These are the figures that Green Algorithms for HPC suggests where nothing better is known.
CORE_WATTS, GPU_WATTS = 10, 250
Watts = Annotated[float, Field(ge=0, le=100_000)]
WattsByName = Annotated[dict[str, Watts], BeforeValidator(prices_by_name)]
Grams = Annotated[float, Field(ge=0, le=3000)]


class Energy(Section):
    enabled: bool = True
    """Whether corehours builds the tables of energy and carbon."""
    pue: float = Field(default=1, ge=1, le=10)
    """The power usage effectiveness, which is the energy of the whole building divided by the energy of its
    computers. The default leaves out cooling, and is the lowest value that ISO/IEC 30134-2 allows. Green
    Algorithms suggests 1.67 if the PUE is unknown."""
    core_watts: WattsByName = {}
    """The power of one busy core in watts, which is the processor's TDP divided by its number of cores. Give
    one number, or a table by queue in which `"*"` stands for all other queues. The default is 10, from the
    template of Green Algorithms for HPC."""
    gpu_watts: WattsByName = {}
    """The power (TDP) of one GPU, in watts. Give one number, or a table by GPU model in which `"*"` stands
    for all other models. The default is 250, from the template of Green Algorithms for HPC."""
    memory_watts_per_gb: Watts = 0.3725
    """The power of one GiB of allocated memory, in watts. The default is from Green Algorithms (Lannelongue,
    Grealey and Inouye, 2021)."""
    meter_covers: Literal["nodes", "processors", "gpus"] = "nodes"
    """What the energy meters of the nodes measure. Use `processors` if Slurm's AcctGatherEnergyType is
    `rapl`, which measures the processors and the memory. Use `gpus` if that type is `gpu`. corehours
    estimates the rest."""
    intensity: Grams | SitePath | None = None
    """The carbon intensity of the electricity, in grams of CO2 equivalent per kWh. Give one number, or the
    path of a CSV file with a value for each hour or half-hour."""
    intensity_kind: Literal["life_cycle", "direct"] = "life_cycle"
    """Which column to use if the file in `intensity` has both the life-cycle and the direct intensity."""
    intensity_timezone: Zone = "UTC"
    """The time zone of the times in the file in `intensity`. It applies to times that have no offset."""

    @field_validator("intensity", mode="plain")
    @classmethod
    def _number_or_path(cls, value: Any, info: ValidationInfo) -> Any:
        """Chooses first, so that a mistake gets one message and not one for each choice."""
        if isinstance(value, str):
            return TypeAdapter(SitePath).validate_python(value, context=info.context)
        return None if value is None else TypeAdapter(Grams).validate_python(value, strict=True)

    def changed_by(self, other: "Energy") -> "Energy":
        return self.model_copy(update={name: getattr(other, name) for name in other.model_fields_set})
