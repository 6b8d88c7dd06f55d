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
    """Whether to build the tables of energy."""
    pue: float = Field(default=1, ge=1, le=10)
    """The energy of the whole building divided by that of its computers. The default is the least value
    that ISO/IEC 30134-2 allows, and leaves cooling out. Green Algorithms suggests 1.67 where the PUE is
    unknown."""
    core_watts: WattsByName = {}
    """What a busy core draws: its chip's TDP divided by the number of its cores. A number, or a table by
    queue in which `"*"` stands for the rest. Default: 10, from the template of Green Algorithms for HPC."""
    gpu_watts: WattsByName = {}
    """A GPU's TDP. A number, or a table by model like that of `core_watts`. Default: 250, from the same
    template."""
    memory_watts_per_gb: Watts = 0.3725
    """What a GiB of allocated memory draws. The default is from Green Algorithms (Lannelongue, Grealey and
    Inouye, 2021)."""
    meter_covers: Literal["nodes", "processors", "gpus"] = "nodes"
    """What the nodes' meters see: for Slurm's AcctGatherEnergyType `rapl` the processors and memory, and for
    `gpu` the GPUs. The rest is estimated."""
    intensity: Grams | SitePath | None = None
    """Grams of CO2e for each kWh, or the path of an hourly or half-hourly CSV of them."""
    intensity_kind: Literal["life_cycle", "direct"] = "life_cycle"
    """Which column to use if that file has both the life-cycle and the direct intensity."""
    intensity_timezone: Zone = "UTC"
    """The zone of that file's times, where they have no offset."""

    @field_validator("intensity", mode="plain")
    @classmethod
    def _number_or_path(cls, value: Any, info: ValidationInfo) -> Any:
        """Chooses first, so that a mistake gets one message and not one for each choice."""
        if isinstance(value, str):
            return TypeAdapter(SitePath).validate_python(value, context=info.context)
        return None if value is None else TypeAdapter(Grams).validate_python(value, strict=True)

    def changed_by(self, other: "Energy") -> "Energy":
        return self.model_copy(update={name: getattr(other, name) for name in other.model_fields_set})
