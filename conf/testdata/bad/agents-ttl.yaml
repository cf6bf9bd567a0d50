# 2: agents.ttl: must be from 1s to 1h
agents: {ttl: 2h}
