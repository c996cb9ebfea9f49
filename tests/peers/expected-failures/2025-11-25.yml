server:
  - logging-set-level # the logging capability is not declared
  - completion-complete # no prompts are offered
  - tools-call-with-logging # the logging capability is not declared
  - tools-call-sampling # a legacy server's own requests would tie a client to one replica, so they are not relayed
  - tools-call-elicitation # a legacy server's own requests would tie a client to one replica, so they are not relayed
  - elicitation-sep1034-defaults # a legacy server's own requests would tie a client to one replica, so they are not relayed
  - elicitation-sep1330-enums # a legacy server's own requests would tie a client to one replica, so they are not relayed
  - resources-read-text # the only resources are the files of skills
  - resources-read-binary # the only resources are the files of skills
  - resources-templates-read # the only resources are the files of skills
  - resources-subscribe # the only resources are the files of skills
  - resources-unsubscribe # the only resources are the files of skills
  - prompts-list # no prompts are offered
  - prompts-get-simple # no prompts are offered
  - prompts-get-with-args # no prompts are offered
  - prompts-get-embedded-resource # no prompts are offered
  - prompts-get-with-image # no prompts are offered
client:
  - elicitation-sep1034-client-defaults # a legacy server's own requests would tie a client to one replica, so they are not relayed
