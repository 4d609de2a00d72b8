"""The engine that runs on FPGA cards, through pyxrt. docs/fpga.md is about using it."""
