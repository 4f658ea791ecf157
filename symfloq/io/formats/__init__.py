"""The file format of each result type. docs/formats.md describes the entries.

Each module registers its types with the codec, and lists those that make a file in `FORMATS`.
"""
