"""The slow and rare work on components that the compiled attempt could not prove."""
