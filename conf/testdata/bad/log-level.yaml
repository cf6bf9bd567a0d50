# 2: log.level:
log: {level: loud}
