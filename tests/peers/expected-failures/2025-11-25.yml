server:
  - logging-set-level # the logging capability is not declared
  - tools-call-with-logging # the logging capability is not declared
  - tools-call-sampling # MCP has deprecated sampling, and a legacy client is never asked for it
  - resources-subscribe # subscriptions to a resource are not declared
  - resources-unsubscribe # subscriptions to a resource are not declared
