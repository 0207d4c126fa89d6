# Prometheus rules for a job named "postern" that scrapes the admin port.
# operations.md says what to do about each.
groups:
  - name: postern
    rules:
      - alert: PosternDown
        expr: up{job="postern"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: PosternNotReady
        expr: postern_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The store of {{ $labels.instance }} takes no writes"

      - alert: PosternDiskFilling
        expr: predict_linear(postern_disk_free_bytes[6h], 24 * 3600) < postern_disk_reserve_bytes
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} will reach its disk reserve within a day"

      - alert: PosternRelayFailing
        expr: >
          sum by (instance) (rate(postern_relay_requests_total{status=~"500|503"}[5m]))
          > 0.05 * sum by (instance) (rate(postern_relay_requests_total[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} fails more than one relay request in twenty"

      - alert: PosternMailRefused
        expr: >
          sum by (app, cause) (rate(postern_mail_submissions_total{outcome="refused", app!=""}[5m]))
          > on (app) group_left 0.05 * sum by (app) (rate(postern_mail_submissions_total[5m]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The app {{ $labels.app }} has mail refused with {{ $labels.cause }}"

      - alert: PosternRouteDown
        expr: max by (app, route) (postern_delivery_route_up) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The route {{ $labels.route }} of {{ $labels.app }} is down or parked"

      # A device may well be off for days.
      - alert: PosternMailWaiting
        expr: max by (app, route) (postern_delivery_oldest_seconds{type!="device"}) > 3600
        labels: { severity: warning }
        annotations:
          summary: "Mail has waited for over an hour on the route {{ $labels.route }} of {{ $labels.app }}"

      # The first failure starts a series, which increase() does not see.
      - alert: PosternDeliveriesFailed
        expr: >
          sum by (app, route, status) (
            increase(postern_delivery_finished_total{status=~"failed|unknown"}[1h]) > 0
            or (postern_delivery_finished_total{status=~"failed|unknown"} unless postern_delivery_finished_total offset 1h)
          )
        labels: { severity: warning }
        annotations:
          summary: "Deliveries on the route {{ $labels.route }} of {{ $labels.app }} ended as {{ $labels.status }}"

      - alert: PosternCertificateExpiring
        expr: postern_tls_expiry_timestamp_seconds - time() < 10 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} is missing or has under ten days left"

      - alert: PosternSettingsRefused
        expr: postern_settings_valid == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs on old settings, and would not start with the new ones"
