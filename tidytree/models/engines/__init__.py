"""The engines, one module each. A `ModelType` imports an engine's module when it is selected."""
