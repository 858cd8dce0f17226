"""From a specification to draws or a mode: starts, samplers, optimising and the verdict."""
