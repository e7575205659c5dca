def complete_share(recording):
    """The fraction of allocations whose stack reaches its thread's root."""
    usage = recording.usage()
    return 1 - sum(each.truncated for each in usage) / sum(each.allocations for each in usage)
