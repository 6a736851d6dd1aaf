# With more partitions than pollers, tasks wait to be forwarded.
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
# The engine adds its search attributes and uses them at once.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true
# The engine then gets its own steps with no trip through a task queue.
system.enableActivityEagerExecution:
  - value: true
# Left alone, it keeps every closed workflow in memory until it has over 100,000.
history.cacheTTL:
  - value: 3m
history.cacheBackgroundEvict:
  - value:
      Enabled: true
