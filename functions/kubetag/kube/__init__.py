"""The objects in a cluster: `read` gets them, `model` is what controllers make of them, `why` gives verdicts."""
