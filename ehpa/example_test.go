package ehpa_test

import (
	"context"
	"fmt"
	"log"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/settle/settle/ehpa"
)

func ExamplePlan() {
	e := &ehpa.EffectiveHorizontalPodAutoscaler{Spec: ehpa.EffectiveHorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "shop"},
		MaxReplicas:    50,
		Crons: []ehpa.CronSpec{
			{Name: "office-hours", TimeZone: "Europe/Prague", Start: "30 7 * * mon-fri", End: "0 18 * * *", TargetReplicas: 10},
		},
	}}
	d, err := ehpa.Plan(e, ehpa.Observed{}, time.Date(2026, 3, 9, 8, 0, 0, 0, time.UTC))
	if err != nil {
		log.Fatal(err)
	}
	if d.InvalidWindows != nil {
		log.Print(d.InvalidWindows) // the floor is still one to act on
	}
	fmt.Println(d.Floor, "from", d.Reason, "for", d.RequeueAfter)
	// Output: 10 from cron window office-hours for 9h0m0s
}

// lunchRush is 20 requests a second, and 90 from noon to two.
func lunchRush(days int, until time.Time) (points []ehpa.Point) {
	for at := until.AddDate(0, 0, -days); at.Before(until); at = at.Add(5 * time.Minute) {
		load := 20.0
		if at.Hour() == 12 || at.Hour() == 13 {
			load = 90
		}
		points = append(points, ehpa.Point{Time: at, Value: load})
	}
	return points
}

func ExampleForecaster_Forecast() {
	for _, hour := range []int{9, 11} {
		now := time.Date(2026, 3, 9, hour, 30, 0, 0, time.UTC)
		peak, err := ehpa.Forecaster{}.Forecast(lunchRush(15, now), now)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("in the hour from %s: %.0f\n", now.Format("15:04"), peak)
	}
	// Output:
	// in the hour from 09:30: 20
	// in the hour from 11:30: 90
}

func ExampleForecaster_Backtest() {
	points := lunchRush(8, time.Date(2026, 3, 9, 0, 0, 0, 0, time.UTC))
	report, err := ehpa.Forecaster{}.Backtest(context.Background(), points)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(report.Trials), "hours")
	for _, s := range []ehpa.Score{report.Score, report.Baselines[0]} {
		fmt.Printf("%s: loss %.2f\n", s.Name, s.Loss)
	}
	// Output:
	// 24 hours
	// forecaster: loss 0.00
	// last hour: loss 0.11
}
