"""The parts of bench/instructions.py."""
