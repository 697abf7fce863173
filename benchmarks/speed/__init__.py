"""edgebench's own cost: every command and call, beside a floor from the same run."""
