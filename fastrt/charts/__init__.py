"""Each figure's data, which `fastrt.plot` and the report both draw."""
