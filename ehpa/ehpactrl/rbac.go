package ehpactrl

// +kubebuilder:rbac:groups=autoscaling.settle.dev,resources=effectivehorizontalpodautoscalers,verbs=get;list;watch
// +kubebuilder:rbac:groups=autoscaling.settle.dev,resources=effectivehorizontalpodautoscalers/finalizers,verbs=update
// +kubebuilder:rbac:groups=autoscaling.settle.dev,resources=substitutes;timeseriespredictions,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=autoscaling.settle.dev,resources=effectivehorizontalpodautoscalers/status;substitutes/status;timeseriespredictions/status,verbs=update
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=*,resources=*/scale,verbs=get;update
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
