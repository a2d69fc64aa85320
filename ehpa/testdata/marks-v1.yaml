# The metadata of an HPA that has inherited a label and an annotation. Never edit this.
labels: {team: shop, foreign: kept}
annotations:
  pager: shop-oncall
  autoscaling.settle.dev/propagated-labels: team
  autoscaling.settle.dev/propagated-annotations: pager
  autoscaling.settle.dev/spec-hash: 5d41402abc4b2a76
