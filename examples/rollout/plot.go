package main

import (
	"bytes"
	"fmt"
	"image/color"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const plotWidth, plotHeight = 9 * vg.Inch, 3.4 * vg.Inch

// palette is Okabe and Ito's, which colour-blind readers can tell apart.
var palette = []color.RGBA{
	{86, 180, 233, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{0, 114, 178, 255}, {213, 94, 0, 255}, {240, 228, 66, 255},
}

// savePlot draws the traffic and the pods of each stage side by side.
func savePlot(path string, stages []stage) error {
	traffic, err := stackedBars(stages, func(r revision) float64 { return float64(r.Percent) })
	if err != nil {
		return err
	}
	traffic.Title.Text, traffic.Y.Label.Text, traffic.Y.Max = "Traffic", "percent", 125
	traffic.Y.Tick.Marker = plot.ConstantTicks{{Value: 0, Label: "0"}, {Value: 25}, {Value: 50, Label: "50"}, {Value: 75}, {Value: 100, Label: "100"}}

	pods, err := stackedBars(stages, func(r revision) float64 { return float64(r.Pods) })
	if err != nil {
		return err
	}
	var highest int64
	peaks := make(plotter.XYs, len(stages))
	for i, s := range stages {
		peaks[i], highest = plotter.XY{X: float64(i), Y: float64(s.Peak)}, max(highest, s.Peak)
	}
	line, points, err := plotter.NewLinePoints(peaks)
	if err != nil {
		return err
	}
	points.Shape = draw.CircleGlyph{}
	pods.Add(line, points)
	pods.Legend.Add("peak during the stage", line, points)
	pods.Title.Text, pods.Y.Label.Text, pods.Y.Max = fmt.Sprintf("Pods: never more than %d", highest), "pods", 1.45*float64(max(1, highest))

	svg := vgsvg.New(plotWidth, plotHeight)
	canvas := draw.New(svg)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	const pad = 4 * vg.Millimeter
	panels := plot.Align([][]*plot.Plot{{traffic, pods}}, draw.Tiles{Rows: 1, Cols: 2, PadX: 2 * pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}, canvas)
	traffic.Draw(panels[0][0])
	pods.Draw(panels[0][1])

	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}

func stackedBars(stages []stage, value func(revision) float64) (*plot.Plot, error) {
	p := plot.New()
	p.X.Label.Text = "stage"
	// A reader who lacks the font gets a wider one, in which each text runs further to the
	// right. So the legend's texts follow their marks, and the axis's stand clear of it.
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.Padding = true, true, 2*vg.Millimeter, vg.Millimeter
	p.Y.Tick.Label.XAlign, p.Y.Label.Padding = -1.3, 4*vg.Millimeter
	labels := make([]string, len(stages))
	for i := 0; i < len(stages); i += 1 + len(stages)/16 {
		labels[i] = stages[i].label()
	}
	p.NominalX(labels...)

	var below *plotter.BarChart
	for i, r := range stages[0].Revisions {
		values := make(plotter.Values, len(stages))
		for j, s := range stages {
			values[j] = value(s.Revisions[i])
		}
		bars, err := plotter.NewBarChart(values, 0.3*plotWidth/vg.Length(len(stages)))
		if err != nil {
			return nil, err
		}
		bars.Color, bars.LineStyle.Width = palette[i%len(palette)], 0
		if below != nil {
			bars.StackOn(below)
		}
		below = bars
		p.Add(bars)
		p.Legend.Add(r.Name, bars)
	}
	return p, nil
}
