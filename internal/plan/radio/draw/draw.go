// Package draw pictures a radio plan. It is apart from the planner so that what only reads plans
// links no fonts.
package draw

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	vgdraw "gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/covey-ml/covey/internal/plan/radio"
)

const side = 18 * vg.Centimeter

// Format returns svg, png or pdf by a file's extension, or false for any other.
func Format(file string) (string, bool) {
	format := strings.ToLower(strings.TrimPrefix(path.Ext(file), "."))
	return format, slices.Contains([]string{"svg", "png", "pdf"}, format)
}

// Plan draws who hears whom, on a map if the plan has positions and else in a circle.
func Plan(w io.Writer, plan *radio.Plan, format string) error {
	var canvas vg.CanvasWriterTo
	switch format {
	case "svg":
		canvas = vgsvg.New(side, side)
	case "png":
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(side, side), vgimg.UseDPI(150))}
	case "pdf":
		canvas = pdfCanvas{vgpdf.New(side, side)}
	default:
		return fmt.Errorf("a plot cannot be written as %q; use svg, png or pdf", format)
	}
	p := plot.New()
	p.Title.Text = fmt.Sprintf("Who hears whom: lambda %.4f, %.4g s a round", plan.Lambda, plan.Seconds)
	for _, style := range []*text.Style{&p.Title.TextStyle, &p.Legend.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label} {
		style.Font.Variant = "Sans"
	}
	m := &mesh{plan: plan, at: plan.Positions, label: p.X.Tick.Label}
	p.X.Label.Text, p.Y.Label.Text = "x (m)", "y (m)"
	if m.at == nil {
		p.HideAxes()
		p.X.Label.Text, p.Y.Label.Text = "", ""
		for i := range plan.Names {
			x, y := math.Sincos(2 * math.Pi * float64(i) / float64(len(plan.Names)))
			m.at = append(m.at, radio.Point{X: x, Y: y})
		}
	}
	p.Add(m)
	p.Legend.Add("both hear each other", twoWay)
	p.Legend.Add("one way, to the listener", oneWay)
	p.Legend.Top, p.Legend.TextStyle.Font.Size, p.Legend.ThumbnailWidth = true, 10, 30
	whole := vgdraw.New(canvas)
	whole.FillPolygon(color.White, []vg.Point{{}, {X: side}, {X: side, Y: side}, {Y: side}})
	p.Draw(vgdraw.Crop(whole, 8, -8, 8, -8))
	_, err := canvas.WriteTo(w)
	return err
}

// pdfCanvas spells text in Windows-1252, the encoding of the fonts that vgpdf embeds.
type pdfCanvas struct{ *vgpdf.Canvas }

func (c pdfCanvas) FillString(face font.Face, at vg.Point, text string) {
	var encoded []byte
	for _, r := range text {
		b, ok := charmap.Windows1252.EncodeRune(r)
		if !ok {
			b = '?'
		}
		encoded = append(encoded, b)
	}
	c.Canvas.FillString(face, at, string(encoded))
}

// link is a way to draw a link. The two differ in more than colour.
type link struct {
	color  color.Color
	dashes []vg.Length
	arrow  bool
}

var (
	twoWay = link{color: color.RGBA{0x00, 0x5a, 0x9c, 0xff}}
	oneWay = link{color: color.RGBA{0xd5, 0x5e, 0x00, 0xff}, dashes: []vg.Length{4, 2}, arrow: true}
)

// draw joins two points, and stops short of the second by a gap.
func (l link) draw(c *vgdraw.Canvas, from, to vg.Point, width, gap vg.Length) {
	along := to.Sub(from)
	length := vg.Length(math.Hypot(float64(along.X), float64(along.Y)))
	if length <= gap {
		return
	}
	along = along.Scale(1 / length)
	tip := to.Sub(along.Scale(gap))
	c.StrokeLines(vgdraw.LineStyle{Color: l.color, Width: width, Dashes: l.dashes}, []vg.Point{from, tip})
	if l.arrow {
		size := 2 + 7*width
		base, across := tip.Sub(along.Scale(size)), vg.Point{X: -along.Y, Y: along.X}.Scale(size/3)
		c.FillPolygon(l.color, []vg.Point{tip, base.Add(across), base.Sub(across)})
	}
}

// Thumbnail implements plot.Thumbnailer.
func (l link) Thumbnail(c *vgdraw.Canvas) {
	y := c.Center().Y
	l.draw(c, vg.Point{X: c.Min.X, Y: y}, vg.Point{X: c.Max.X, Y: y}, 1, 0)
}

type mesh struct {
	plan  *radio.Plan
	at    []radio.Point
	label text.Style
}

// DataRange implements plot.DataRanger. The range is square, so that distances look as they are.
func (m *mesh) DataRange() (west, east, south, north float64) {
	west, east, south, north = m.at[0].X, m.at[0].X, m.at[0].Y, m.at[0].Y
	for _, p := range m.at {
		west, east, south, north = min(west, p.X), max(east, p.X), min(south, p.Y), max(north, p.Y)
	}
	x, y := west/2+east/2, south/2+north/2
	half := 0.64 * max(east-west, north-south, 1, 1e-6*math.Hypot(x, y))
	y += half / 20 // room for the legend
	return x - half, x + half, y - half, y + half
}

// Plot implements plot.Plotter.
func (m *mesh) Plot(c vgdraw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	points, links := make([]vg.Point, len(m.at)), 1
	for i, at := range m.at {
		points[i], links = vg.Point{X: toX(at.X), Y: toY(at.Y)}, links+len(m.plan.Hears[i])
	}
	width := vg.Length(min(1.2, max(0.1, 10/math.Sqrt(float64(links)))))
	radius, g := 2+2.5*width, m.plan.Graph()
	for _, kind := range []link{oneWay, twoWay} {
		for i, senders := range m.plan.Hears {
			for _, j := range senders {
				if mutual := g.Linked(j, i); kind.arrow != mutual && (!mutual || j < i) {
					kind.draw(&c, points[j], points[i], width, radius)
				}
			}
		}
	}
	if len(points) <= mostNames {
		m.drawLabels(&c, points, radius)
	}
	for _, point := range points {
		c.DrawGlyph(vgdraw.GlyphStyle{Color: color.Black, Radius: radius, Shape: vgdraw.CircleGlyph{}}, point)
	}
}
