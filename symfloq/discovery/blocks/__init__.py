"""The Schrieffer-Wolff transformation as a certified formula, from learned frames."""
