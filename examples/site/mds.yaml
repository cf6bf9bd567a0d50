publish_self: false
seed: [site.ldif]
attributes:
  # Whatever watches a network writes these. They vanish if it falls silent.
  - {class: GlobusNetwork, attribute: currentLoad, provider: report, ttl: 5m}
  - {class: GlobusNetwork, attribute: availability, provider: report, ttl: 5m}
