# Prometheus rules for serve-palette. Give each site's server a `job` of its own, and the alerts name the site.
groups:
  - name: palette-audit
    rules:
      # It compares with the week before, so it is silent while a server has no past.
      # It also fires where another model takes the new palette, and no verdict shows the change.
      - alert: PaletteChanged
        expr: |
          (
            sum by (job, palette) (increase(palette_audit_images_total{palette!="none"}[1h])) >= 3
            unless
            sum by (job, palette) (increase(palette_audit_images_total[7d] offset 1h)) >= 3
          )
          and on (job)
          sum by (job) (increase(palette_audit_images_total[7d] offset 1h)) >= 20
        annotations:
          summary: "{{ $labels.job }} has begun to get pictures in {{ $labels.palette }}."
          remedy: Ask whether a camera or its settings changed, and run audit-palette on the new files.

      - alert: ManyImagesNotOk
        expr: |
          sum by (job) (increase(palette_audit_images_total{verdict!="ok"}[1h]))
          / (sum by (job) (increase(palette_audit_images_total[1h])) >= 20)
          > 0.05
        for: 15m
        annotations:
          summary: "{{ $value | humanizePercentage }} of the images at {{ $labels.job }} are repaired or withheld."
          remedy: palette_audit_reasons_total says why.

      - alert: Overloaded
        expr: sum by (job) (rate(palette_audit_requests_total{status="503"}[5m])) > 0
        for: 10m
        annotations:
          summary: "{{ $labels.job }} is refusing requests."
          remedy: Give it more cores, or run another server.
