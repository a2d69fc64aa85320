package main

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/settle/settle/ehpa"
)

// draw plots each hour's forecast over the peak that came.
func draw(path string, report ehpa.Report) error {
	var peaks, forecasts, short plotter.XYs
	for _, t := range report.Trials {
		x := float64(t.Origin.Unix())
		forecasts = append(forecasts, plotter.XY{X: x, Y: t.Forecast})
		if !math.IsNaN(t.Actual) {
			peaks = append(peaks, plotter.XY{X: x, Y: t.Actual})
		}
		if t.Actual > t.Forecast {
			short = append(short, plotter.XY{X: x, Y: t.Actual})
		}
	}
	peakArea := &plotter.Line{XYs: peaks, FillColor: color.Gray{Y: 205}}
	forecastLine := &plotter.Line{XYs: forecasts, LineStyle: plotter.DefaultLineStyle}
	forecastLine.Color = color.RGBA{G: 90, B: 181, A: 255}
	shortMarks := &plotter.Scatter{XYs: short, GlyphStyle: plotter.DefaultGlyphStyle}
	shortMarks.Color, shortMarks.Radius = color.RGBA{R: 220, G: 50, B: 32, A: 255}, 2

	p := plot.New()
	p.Add(peakArea, forecastLine, shortMarks)
	p.Legend.Add("peak of the hour", peakArea)
	p.Legend.Add("forecast, made as the hour began", forecastLine)
	p.Legend.Add("under-provisioned", shortMarks)
	p.Legend.Top = true
	p.X.Tick.Marker = plot.TimeTicks{Ticker: plot.TickerFunc(midnights), Format: "Mon 2 Jan"}
	p.Y.Min, p.Y.Max = 0, 1.3*p.Y.Max // room for the legend
	p.Y.Label.Text = "load"
	return p.Save(30*vg.Centimeter, 10*vg.Centimeter, path)
}

// midnights marks up to ten of them.
func midnights(from, to float64) (ticks []plot.Tick) {
	const day = 24 * 60 * 60
	step := day * max(1, math.Ceil((to-from)/day/10))
	for x := day * math.Ceil(from/day); x <= to; x += step {
		ticks = append(ticks, plot.Tick{Value: x, Label: "replaced by TimeTicks"})
	}
	return ticks
}
