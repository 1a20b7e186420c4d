package kernel

// MaxPairRows is the most rows that PairSums takes at once.
const MaxPairRows = 24

// PairSums adds up the products of each two of a few rows of a table. Table and Partners need Slack.
type PairSums struct {
	Width, Fields int
	Table         []float32
	FieldOf       []uint8   // by row of Table; each is below Fields
	Weights       []float32 // by field and field
	Partners      []float32 // a row for each field

	Total, Products []float32 // the results

	fields [MaxPairRows]uint8
	scaled []float32
}

// Sum sets, element by element, with eᵢ = by[i]·Table[rows[i]] in the field fᵢ,
//
//	Total    = Σᵢ eᵢ
//	Products = Σᵢ eᵢ · (Partners[fᵢ] + Σ_{j<i} Weights[fᵢ, fⱼ] · eⱼ)
func (p *PairSums) Sum(rows []uint32, by []float32) {
	if p.Total == nil {
		_, _, _ = p.Table[:len(p.FieldOf)*p.Width+Slack], p.Partners[:p.Fields*p.Width+Slack], p.Weights[p.Fields*p.Fields-1]
		p.Total, p.Products, p.scaled = Floats(p.Width), Floats(p.Width), Floats(MaxPairRows*Slack)
	}
	fields, by := p.fields[:len(rows)], by[:len(rows)]
	for i, row := range rows {
		fields[i] = p.FieldOf[row]
	}
	if hasAVX2 && len(rows) > 0 {
		pairSumsAVX2(&p.Total[0], &p.Products[0], &p.Table[0], &p.Partners[0], &p.Weights[0], &p.scaled[0],
			&rows[0], &fields[0], &by[0], 4*p.Width, 4*p.Fields, len(rows))
		return
	}
	for k := range p.Width {
		var total, products float32
		for i, row := range rows {
			e, met := float32(by[i]*p.Table[int(row)*p.Width+k]), p.Partners[int(fields[i])*p.Width+k]
			weights := p.Weights[int(fields[i])*p.Fields:]
			for j, field := range fields[:i] {
				met += float32(weights[field] * p.scaled[j])
			}
			p.scaled[i], total, products = e, total+e, products+float32(e*met)
		}
		p.Total[k], p.Products[k] = total, products
	}
}
