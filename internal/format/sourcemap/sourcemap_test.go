package sourcemap

import "testing"

func TestFind(t *testing.T) {
	// Line 1 is mapped from column 1, and not from column 11. Line 2 has nothing, and line 3 is mapped from column 5.
	const plain = `{"version":3,"sourceRoot":"../src","sources":["a.ts"],"names":["f"],"mappings":"AAAAA,U;;IACE"}`
	const indexed = `{"sections":[{"offset":{"line":0,"column":0},"map":` + plain + `},
		{"offset":{"line":2,"column":20},"map":{"sources":["webpack:///b.ts"],"mappings":"EAAA;AACA"}}]}`
	for _, test := range []struct {
		document     string
		line, column int
		want         Origin
	}{
		{plain, 1, 10, Origin{"/app/src/a.ts", 1, 1, "f"}},
		{plain, 1, 11, Origin{}},
		{plain, 2, 1, Origin{}},
		{plain, 3, 4, Origin{}},
		{"\ufeff" + plain, 3, 99, Origin{"/app/src/a.ts", 2, 3, ""}},
		{indexed, 3, 20, Origin{"/app/src/a.ts", 2, 3, ""}},
		{indexed, 3, 22, Origin{}},
		{indexed, 3, 23, Origin{"webpack:///b.ts", 1, 1, ""}},
		{indexed, 4, 1, Origin{"webpack:///b.ts", 2, 1, ""}},
	} {
		m, err := Parse("/app/dist/a.js.map", []byte(test.document))
		if err != nil {
			t.Fatal(err)
		}
		if got, ok := m.Find(test.line, test.column); ok != (test.want != Origin{}) || ok && got != test.want {
			t.Errorf("%d:%d is %+v, want %+v", test.line, test.column, got, test.want)
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	for _, document := range []string{`{`, `{"mappings":"A!"}`, `{"mappings":"ACAA"}`, `{"sources":["a"],"mappings":"AAAAC"}`} {
		if _, err := Parse("", []byte(document)); err == nil {
			t.Errorf("%s passes", document)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"sources":["a"],"mappings":"AAAA,g"}`)
	f.Add(`{"sources":["a"],"mappings":"gggggggggggggggggB;AA"}`)
	f.Fuzz(func(t *testing.T, document string) {
		if m, err := Parse("/a", []byte(document)); err == nil {
			if found, ok := m.Find(1, 1); ok && found.File == "" {
				t.Error("an origin has no file")
			}
		}
	})
}
