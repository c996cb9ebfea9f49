# Alert rules for Prometheus. They expect the hosts to be scraped as the job `toolbay`.
groups:
  - name: toolbay
    rules:
      - alert: ToolbayDown
        expr: up{job="toolbay"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer a scrape."

      - alert: ToolbayOutage
        expr: sum by (instance, code) (rate(toolbay_http_errors_total{code=~"store_unavailable|secret_unavailable|payment_pending|internal|disk_full"}[5m])) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is answering with {{ $labels.code }}. Its log has the cause."

      - alert: ToolbayCallsFailing
        expr: >-
          sum by (source) (rate(toolbay_calls_total{outcome="error"}[10m])) / sum by (source) (rate(toolbay_calls_total[10m])) > 0.1
          and sum by (source) (increase(toolbay_calls_total[10m])) >= 20
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over a tenth of the calls to {{ $labels.source }} fail. `toolbay installs health` says which install, and why."

      - alert: ToolbayCallSlotsNearlyFull
        expr: toolbay_calls_in_flight / toolbay_call_slots > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is near --max-calls."

      - alert: ToolbayMemoryRefusals
        expr: rate(toolbay_memory_refusals_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is refusing work for want of memory."

      - alert: ToolbayQueueRefusals
        expr: rate(toolbay_queue_refusals_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is refusing work in the queue of {{ $labels.queue }}."

      - alert: ToolbayDiskNearlyFull
        expr: toolbay_disk_free_bytes < 2 * toolbay_disk_reserve_bytes
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} will soon refuse changes, as its disk is nearly full."

      - alert: ToolbayBackgroundFailures
        expr: rate(toolbay_background_failures_total[15m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Background work keeps failing on {{ $labels.instance }}. Its log has the cause."

      - alert: ToolbayCertificateExpiring
        expr: toolbay_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within a week."

      - alert: ToolbayCertificateRefused
        expr: toolbay_tls_files_refused == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has refused its new TLS files, and would not start with them. Its log has the cause."
