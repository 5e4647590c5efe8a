"""Products of functions of single columns, which reach states that no graph covers."""
