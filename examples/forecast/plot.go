package main

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/settle/settle/ehpa"
)

var (
	grey   = color.Gray{Y: 205}
	blue   = color.RGBA{G: 90, B: 181, A: 255}
	red    = color.RGBA{R: 220, G: 50, B: 32, A: 255}
	orange = color.RGBA{R: 230, G: 159, A: 255}
)

// drawBacktest plots each hour's forecast over the peak that came.
func drawBacktest(path string, report ehpa.Report) error {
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
	peakArea, forecastLine := &plotter.Line{XYs: peaks, FillColor: grey}, line(forecasts, blue)
	shortMarks := &plotter.Scatter{XYs: short, GlyphStyle: plotter.DefaultGlyphStyle}
	shortMarks.Color, shortMarks.Radius = red, 2

	p := plot.New()
	p.Add(peakArea, forecastLine, shortMarks)
	p.Legend.Add("peak of the hour", peakArea)
	p.Legend.Add("forecast, made as the hour began", forecastLine)
	p.Legend.Add("under-provisioned", shortMarks)
	return save(p, "load", path)
}

// drawReplay plots the ready pods of the last days over the pods that were needed.
// Over more days, the minutes in which they differ could not be seen.
func drawReplay(path string, c ehpa.ReplayResult, target float64) error {
	const shown = 3 * 24 * 60
	var needed, ours, matched plotter.XYs
	add := func(steps *plotter.XYs, m ehpa.ReplayPoint, pods float64) {
		// Of a level stretch, only the two ends are kept.
		if n := len(*steps); n >= 2 && (*steps)[n-1].Y == pods && (*steps)[n-2].Y == pods {
			*steps = (*steps)[:n-1]
		}
		*steps = append(*steps, plotter.XY{X: float64(m.Time.Unix()), Y: pods})
	}
	for _, m := range c.Minutes[max(0, len(c.Minutes)-shown):] {
		add(&needed, m, math.Ceil(m.Load/target))
		add(&ours, m, float64(m.Autoscaler))
		add(&matched, m, float64(m.MatchedHPA))
	}
	neededArea, matchedLine, ourLine := &plotter.Line{XYs: needed, FillColor: grey}, line(matched, orange), line(ours, blue)

	p := plot.New()
	p.Add(neededArea, matchedLine, ourLine)
	p.Legend.Add("needed, at the target", neededArea)
	p.Legend.Add("ready, with the autoscaler", ourLine)
	p.Legend.Add("ready, with a plain HPA at the same cost", matchedLine)
	return save(p, "pods", path)
}

func line(points plotter.XYs, c color.Color) *plotter.Line {
	l := &plotter.Line{XYs: points, LineStyle: plotter.DefaultLineStyle}
	l.Color = c
	return l
}

// save writes a plot over time, in the format of the path's extension.
func save(p *plot.Plot, unit, path string) error {
	// A reader who lacks the font gets a wider one, in which each text runs further to the
	// right. So the legend's texts follow their marks, and the axis's stand clear of it.
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.Padding = true, true, 2*vg.Millimeter, vg.Millimeter
	p.Y.Tick.Label.XAlign, p.Y.Label.Padding = -1.3, 4*vg.Millimeter
	p.X.Tick.Marker = plot.TimeTicks{Ticker: plot.TickerFunc(midnights), Format: "Mon 2 Jan"}
	p.Y.Min, p.Y.Max = 0, 1.3*p.Y.Max // room for the legend
	p.Y.Label.Text = "\n" + unit      // the empty line is a margin
	return p.Save(30*vg.Centimeter, 10*vg.Centimeter, path)
}

// midnights marks up to ten of them.
func midnights(from, to float64) (ticks []plot.Tick) {
	day := day.Seconds()
	step := day * max(1, math.Ceil((to-from)/day/10))
	for x := day * math.Ceil(from/day); x <= to; x += step {
		ticks = append(ticks, plot.Tick{Value: x, Label: "replaced by TimeTicks"})
	}
	return ticks
}
