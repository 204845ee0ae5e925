"""The `auto` model, which docs/auto.md describes.

Sales are handled as `roots`: square roots of their ratio to the series' median sale, so that 1 is typical in
any unit. `sales` lists the slots with a positive value, and `trust` is 1 for those not under suspicion.
"""
