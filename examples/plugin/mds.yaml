publish_self: false
seed: [hosts.ldif]
providers:
  - {name: racks, type: rack, room: basement}
attributes:
  - {class: GlobusHost, attribute: site, provider: racks, ttl: -1}
