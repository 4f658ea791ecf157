import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import Chain, Square, Sz, X, Z, t

J, h, Omega, tau = sympy.symbols("J h Omega tau")
CHAIN = '''hamiltonian = """
sum(−J*Z0*Z1
    − h^2*sin(Ω*t)*X0)  # the drive
"""
lattice = { kind = "chain", sites = 4, periodic = false }

[values]
J = 1
"Ω" = "2*pi"

[grid]
h = { start = 0, stop = 1, points = 5 }
'''


@pytest.fixture
def load_text(tmp_path):
    def write_and_load(content, **options):
        path = tmp_path / "model.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sf.load_model(path, **options)

    return write_and_load


@pytest.mark.parametrize("content", [CHAIN, CHAIN.replace("\n", "\r\n").encode("utf-8-sig")])
def test_chain_file_loads_with_bom_and_crlf(load_text, content):
    term = -J * Z(0) * Z(1) - h**2 * sympy.sin(Omega * t) * X(0)
    model = load_text(content)
    assert model.hamiltonian == Chain(4, periodic=False).sum(term)
    assert model.values == {"J": 1, "Omega": 2 * np.pi}
    assert model.grid["h"].tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert load_text(content, sites="infinite").hamiltonian == Chain().sum(term)


def test_file_defines_square_lattice_spin_frame_and_sequence(load_text):
    plane = load_text(
        'hamiltonian = "sum(Sz(0,0,spin=1)^2)"\n[lattice]\nkind = "square"\nsites = [2, 3]'
    )
    assert plane.hamiltonian == Square(2, 3).sum(Sz(0, 0, spin=1) ** 2)
    rotated = load_text('hamiltonian = "h*X0"\nframe = "J*t*Z0"')
    assert rotated.hamiltonian == sf.rotate(h * X(0), J * t * Z(0))
    steps = (
        '[[sequence]]\nhamiltonian = "J*Z0"\nduration = "2*tau"\n[[sequence]]\npulse = "pi/2*X0"'
    )
    assert load_text(steps).hamiltonian == sf.sequence(
        [(J * Z(0), 2 * tau), sf.pulse(sympy.pi / 2 * X(0))]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('hamiltonain = "X0"', "unknown key 'hamiltonain'.*Did you mean hamiltonian"),
        ('hamiltonian = "X0"\nlattice = {site = 3}', "Did you mean sites"),
        ('hamiltonian = "X5"\nlattice = {sites = 3}', "column 1: site 5 is not on Chain"),
        ('hamiltonian = "J Z0"', r"hamiltonian: line 1, column 3: a '\*' is missing"),
        ('[values]\nJ = 1\nhamiltonian = "J*X0"', "Move it to the top"),
        ('hamiltonian = "J*X0"\n[values]\nj = 1', "Did you mean J"),
        ('hamiltonian = "J*X0"\n[values]\nJ = nan', "finite"),
        ('hamiltonian = "J*X0"\n[values]\nJ = "1,5"', "the value of J"),
        ('hamiltonian = "J*X0"\n[values]\nJ = true', "number or a formula"),
        ('hamiltonian = "J*X0"\n[grid]\nJ = {start = 0, stop = 1}', "start, stop and points"),
        ('hamiltonian = "J*X0"\n[grid]\nJ = {start = 0, stop = 1, points = 1e12}', "points"),
        ('hamiltonian = "X0"\nlattice = {sites = 3, periodic = "no"}', "true or false"),
        ('hamiltonian = "X0"\nlattice = {sites = 3, periodic = [true]}', "true or false"),
        ("hamiltonian = “X0”", "straight quotes"),
        ('hamiltonian = "X0"'.encode("utf-16"), "not UTF-8"),
        ('hamiltonian = "g*X0"\n[grid]\ng = [0,5, 1,25]', r"g = \[0,5, 1,25\].*decimal comma"),
        ('hamiltonian = "g*X0"\n[grid]\ng = [0,5,1,5]', "repeats a point.*decimal comma"),
        ('hamiltonian = "g*X0"\n[grid]\ng = [0,05; 0,1]', "decimal comma"),
        ('hamiltonian = "J*X0"\n[values]\nJ = 1,5', "line 3.*decimal comma"),
        ('hamiltonian = "J*X0"\n[values]\nJ = .5', "both sides of the point"),
        ('hamiltonian = "X0"\nlattice = {periodic = True}', "lower case"),
        ('hamiltonian = "X0"\nlattice = {sites = 4x4}', '"4x4", in quotes'),
        ('hamiltonian = "J*z0*z1"', "hamiltonian: line 1, column 3: z0 .* no operator"),
        ('hamiltonian = "X0"\nframe = "wt*Z0 + Ωt*Z1"', "frame: .* no time"),
        ('[[sequence]]\npulse = "pi/2*x0"', "entry 1 .* Write X0"),
        ("", "give either hamiltonian"),
        ('[[sequence]]\nhamiltonian = "X0"', "entry 1 .* a hamiltonian and a duration"),
    ],
)
def test_invalid_file_error_names_cause(load_text, content, message):
    with pytest.raises(sf.InputError, match=message):
        load_text(content)


def test_numbers_and_sizes_are_read_as_on_command_line(load_text):
    model = load_text(
        'hamiltonian = "sum(J*Z(0,0) + h*X(0,0) + x0)"\nlattice = { sites = "2x3" }\n'
        "[values]\nJ = −1e−2\nx0 =\xa00\n[grid]\nh = [−1,0,1]  # not h = [0,5, 1,5]"
    )
    term = J * Z(0, 0) + h * X(0, 0) + sympy.Symbol("x0")
    assert model.hamiltonian == Square(2, 3).sum(term)
    assert model.values == {"J": -0.01, "x0": 0}
    assert model.grid["h"].tolist() == [-1, 0, 1]
