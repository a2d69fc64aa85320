package bench

import (
	"bytes"
	"image/color"
	"math"
	"os"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// glyphs gives an engine and what it is compared with the same shape, hollow for
// the latter. The colours are Okabe and Ito's.
var glyphs = map[string]draw.GlyphStyle{
	wayFloor:          {Shape: draw.RingGlyph{}, Radius: 6, Color: color.Black},
	wayNative:         {Shape: draw.CircleGlyph{}, Radius: 4, Color: color.RGBA{0, 114, 178, 255}},
	wayLinked:         {Shape: draw.CircleGlyph{}, Radius: 4, Color: color.RGBA{0, 158, 115, 255}},
	wayReuse:          {Shape: draw.CircleGlyph{}, Radius: 4, Color: color.RGBA{86, 180, 233, 255}},
	wayCLIShared:      {Shape: draw.PyramidGlyph{}, Radius: 4.5, Color: color.RGBA{230, 159, 0, 255}},
	wayBaselineShared: {Shape: draw.TriangleGlyph{}, Radius: 7, Color: color.Black},
	wayCLI:            {Shape: draw.BoxGlyph{}, Radius: 4, Color: color.RGBA{213, 94, 0, 255}},
	wayBaseline:       {Shape: draw.SquareGlyph{}, Radius: 6, Color: color.Black},
}

// chart draws the CPU time of a check, with a line for each resource type.
func (r *report) chart(path string) error {
	p := plot.New()
	p.Title.Text, p.X.Label.Text = "CPU time of one quiet check, child processes included", "milliseconds (logarithmic)"
	p.Add(plotter.NewGrid())
	// The legend has a column of its own, with each text to the right of its mark, so that a
	// reader who lacks the font sees nothing overlap.
	legend := plot.NewLegend()
	legend.Top, legend.Left, legend.Padding = true, true, 3*vg.Millimeter
	kinds := make([]string, len(subjects))
	for _, way := range ways {
		if _, shown := glyphs[way]; !shown {
			continue
		}
		var points plotter.XYs
		for i, s := range subjects {
			line := len(subjects) - 1 - i
			kinds[line] = s.kind
			if c := r.compared[s.kind].check[way]; c.ops > 0 {
				points = append(points, plotter.XY{X: milliseconds(c.cpu), Y: float64(line)})
			}
		}
		dots, err := plotter.NewScatter(points)
		if err != nil {
			return err
		}
		dots.GlyphStyle = glyphs[way]
		p.Add(dots)
		legend.Add(way, dots)
	}
	p.NominalY(kinds...)
	p.Y.Min, p.Y.Max = -0.5, float64(len(kinds))-0.5
	p.Y.Tick.Label.XAlign = -1.25 // so that each name may be a quarter wider in that reader's font

	var ticks plot.ConstantTicks
	for power := math.Floor(math.Log10(p.X.Min)); math.Pow(10, power) <= p.X.Max; power++ {
		v := math.Pow(10, power)
		ticks = append(ticks, plot.Tick{Value: v, Label: strconv.FormatFloat(v, 'f', -1, 64)})
	}
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, ticks
	p.X.Min, p.X.Max = ticks[0].Value, 1.5*p.X.Max

	const width, height, column, margin = 10.5 * vg.Inch, 4 * vg.Inch, 2.2 * vg.Inch, 0.2 * vg.Inch
	svg := vgsvg.New(width, height)
	whole := draw.New(svg)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	p.Draw(draw.Crop(whole, 3*margin, -column-margin, margin, -margin))
	legend.Draw(draw.Crop(whole, width-column, 0, 0, -2*margin))
	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}
