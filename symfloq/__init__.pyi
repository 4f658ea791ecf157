# The public names: read by editors and type checkers, and by `lazy_loader` on import.
from . import models as models, sequences as sequences
from .algebra import (
    Boson as Boson,
    Chain as Chain,
    Fermion as Fermion,
    Graph as Graph,
    Honeycomb as Honeycomb,
    Kagome as Kagome,
    Operator as Operator,
    Sm as Sm,
    Sp as Sp,
    Square as Square,
    Sx as Sx,
    Sy as Sy,
    Sz as Sz,
    Transition as Transition,
    Triangular as Triangular,
    X as X,
    Y as Y,
    Z as Z,
    abstract as abstract,
    anticommutator as anticommutator,
    commutator as commutator,
    fourier as fourier,
    parse as parse,
    t as t,
)
from .algebra.exponential import exp as exp
from .algebra.lattices.complete import CompleteGraph as CompleteGraph
from .algebra.projection import project as project
from .algebra.sympy_conversion import from_sympy as from_sympy
from .control.design import design_drive as design_drive
from .control.result import DriveDesign as DriveDesign
from .discovery.blocks.discover import BlockDiscovery as BlockDiscovery
from .discovery.blocks.formula import (
    BlockFormula as BlockFormula,
    CertifiedBlocks as CertifiedBlocks,
)
from .discovery.discover import discover as discover
from .discovery.formula import (
    CertifiedFrame as CertifiedFrame,
    Formula as Formula,
    NotCertifiedError as NotCertifiedError,
)
from .discovery.result import Discovery as Discovery, StrongDriveDiscovery as StrongDriveDiscovery
from .distributed import on_cluster as on_cluster
from .drives.lindbladian import Lindbladian as Lindbladian
from .drives.sequences import Sequence as Sequence, pulse as pulse, sequence as sequence
from .dynamics.evolve import evolve_state as evolve_state
from .dynamics.heating import compute_heating_rate as compute_heating_rate
from .dynamics.heating.result import HeatingRate as HeatingRate
from .dynamics.quasienergies import sweep_quasienergies as sweep_quasienergies
from .errors import (
    ConvergenceError as ConvergenceError,
    InputError as InputError,
    SymfloqError as SymfloqError,
    TooLargeError as TooLargeError,
)
from .evolution.floquet import ExactFrame as ExactFrame, floquet as floquet
from .evolution.open_systems import OpenFloquetSolution as OpenFloquetSolution
from .expansion.blocks.checking import SpectrumCheck as SpectrumCheck
from .expansion.blocks.diagonalization import (
    BlockDiagonalization as BlockDiagonalization,
    block_diagonalize as block_diagonalize,
)
from .expansion.blocks.number_operator import (
    NumberOperator as NumberOperator,
    compute_matrix_element as compute_matrix_element,
    restrict_operator as restrict_operator,
)
from .expansion.checking import Check as Check
from .expansion.comparison import Comparison as Comparison
from .expansion.open_systems import LindbladianExpansion as LindbladianExpansion
from .expansion.rotation import rotate as rotate
from .expansion.series import Expansion as Expansion, expand as expand
from .expansion.toggling_table import TogglingTable as TogglingTable
from .ground_states.dmrg.settings import DMRG as DMRG
from .ground_states.ground_state import (
    ChainState as ChainState,
    GroundState as GroundState,
    ground_state as ground_state,
)
from .ground_states.infinite.state import InfiniteState as InfiniteState
from .ground_states.spectrum import Spectrum as Spectrum, compute_spectrum as compute_spectrum
from .io.interop import (
    from_openfermion as from_openfermion,
    from_qiskit as from_qiskit,
    from_quspin as from_quspin,
    from_qutip as from_qutip,
    to_openfermion as to_openfermion,
    to_qiskit as to_qiskit,
    to_quspin as to_quspin,
    to_qutip as to_qutip,
)
from .io.model_files import load_model as load_model
from .io.results import load as load, save as save
from .learning import (
    BlockDiagonal as BlockDiagonal,
    NotConvergedWarning as NotConvergedWarning,
    interpolate_hamiltonian as interpolate_hamiltonian,
    learn as learn,
    learn_family as learn_family,
)
from .learning.box.result import TrainedNetwork as TrainedNetwork
from .learning.box.training import train_network as train_network
from .learning.frame import LearnedFrame as LearnedFrame
from .learning.local.frame import LocalFrame as LocalFrame
from .phases.clustering import phase_diagram as phase_diagram
from .phases.critical import (
    CriticalLine as CriticalLine,
    CriticalPoint as CriticalPoint,
    NoTransitionError as NoTransitionError,
    critical_line as critical_line,
    critical_point as critical_point,
)
from .phases.diagram import PhaseDiagram as PhaseDiagram
from .phases.floating import FloatingPhase as FloatingPhase, floating_phase as floating_phase
from .phases.transfer import transfer_phases as transfer_phases
from .regression.boundary import BoundaryFormula as BoundaryFormula, fit_boundary as fit_boundary
from .regression.fit import NoLawError as NoLawError, fit_operator as fit_operator
from .regression.operator_fit import OperatorFit as OperatorFit
from .regression.pysr.process import PySR as PySR, PySRError as PySRError
from .regression.samples import load_samples as load_samples
from .report import plot as plot
from .sweeps.sweep import sweep as sweep

__version__: str
