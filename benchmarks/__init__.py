"""Benchmarks of fmeasure against other libraries (peers): `make bench [ONLY=shapes]`.

Peers are imported inside the `prepare_*` functions. A lazy import could resolve inside the timed
call, and a module-level import would load the peer into the process of every job.
"""
