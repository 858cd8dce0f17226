"""From a posterior to draws or a mode: starts, NUTS, optimising and the verdict."""
