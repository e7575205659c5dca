"""A profiler for whole Linux process trees."""
