"""Phase diagrams and critical points."""
