package drift

// Window judges the latest of an endless run of rows, so that weeks of usual ones do not hide a change today.
// It is not safe for concurrent use.
type Window struct {
	// Latest takes the rows until the next look.
	Latest *Tally

	reference         *Reference
	current, previous *Tally
	looks             int64
	told              map[topic]bool
}

type topic struct {
	column string
	kind   Kind
}

// The window has from windowRows to twice as many counted rows.
const windowRows = 1024

// NewWindow returns one without rows.
func (r *Reference) NewWindow() *Window {
	return &Window{
		reference: r, Latest: r.NewTally(), current: r.NewTally(), previous: r.NewTally(),
		told: map[topic]bool{},
	}
}

// Due reports whether enough rows have come for another look: few at first, and then more.
func (w *Window) Due() bool {
	const first, most = 8, 128
	return w.Latest.Rows >= max(first, min((w.current.Rows+w.previous.Rows)/4, most))
}

// Checks returns those of the window's rows.
func (w *Window) Checks() []Check {
	all := w.reference.NewTally()
	for _, t := range []*Tally{w.previous, w.current, w.Latest} {
		all.Merge(t)
	}
	return w.reference.Compare(all, w.looks)
}

// Look judges the latest rows, alone and with the rest of the window, and returns the findings that no earlier look had.
func (w *Window) Look() (news []Check) {
	if w.Latest.Rows == 0 {
		return nil
	}
	w.looks += 2
	for _, checks := range [][]Check{w.reference.Compare(w.Latest, w.looks), w.Checks()} {
		for _, c := range Findings(checks) {
			explained := w.told[topic{c.Column, Range}] || w.told[topic{c.Column, Unseen}]
			if key := (topic{c.Column, c.Kind}); !w.told[key] && (c.Kind != Distribution || !explained) {
				w.told[key], news = true, append(news, c)
			}
		}
	}
	w.current.Merge(w.Latest)
	w.Latest.Reset()
	if w.current.Rows >= windowRows {
		w.previous, w.current = w.current, w.previous
		w.current.Reset()
	}
	return news
}
