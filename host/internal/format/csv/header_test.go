package csv

import (
	"strings"
	"testing"
)

func TestLoggersFilesReadAsTheCleanOne(t *testing.T) {
	const (
		one, two = "2025-03-09 06:00:00,7.5,81\n", "2025-03-09 06:05:00,8,79\n"
		names    = "at,flow,level\n"
		want     = `{"at":"2025-03-09 06:00:00","flow":7.5,"level":81} {"at":"2025-03-09 06:05:00","flow":8,"level":79}`
		station  = `"TOA5","Weir","CR6","42"` + "\n" + names + "TS,l/s,cm\n,Avg,Smp\n"
		influx   = "#group,false,false\n#datatype,string,long\n#default,_result,\n"
	)
	for name, text := range map[string]string{
		"comments":           strings.Repeat("# a, b, c\n", 20_000) + names + "# on\n" + one + "#off,a,b\n" + two,
		"notes":              strings.Repeat("Checked by the night shift\n", 900) + names + one + two,
		"settings":           "Logger,T7\n" + strings.Repeat("Gain,12\n", 900) + names + one + two,
		"wide settings":      "Logger,T7,north\nChannel,1,on\nChannel,2,off\n" + names + one + two,
		"units":              names + "UTC,m3/h,%\n" + one + two,
		"units in brackets":  names + ",[gills],(hands)\n" + one + two,
		"no units":           names + ",-,-\n" + one + two,
		"ruler":              names + "---,----,---\n" + one + two,
		"types":              names + "datetime,float64,int\n" + one + two,
		"station":            station + one + two,
		"joined stations":    station + one + strings.Replace(station, "42", "43", 1) + two,
		"annotations":        influx + names + one + "\n" + influx + names + two,
		"empty cells":        names + "2025-03-09 06:00:00,7.5,81,,,\n" + two,
		"empty names":        "at,flow,level,,,\n2025-03-09 06:00:00,7.5,81,,,\n2025-03-09 06:05:00,8,79,\n",
		"padded with commas": "Weir,,\n,,\nat;flow;level,,\n2025-03-09 06:00:00;7,5;81,\n2025-03-09 06:05:00;8;79,,\n",
		"aligned": "Weir 2, north\n at                   flow  level \n" +
			" 2025-03-09 06:00:00   7.5     81 \n \"2025-03-09 06:05:00\"   8     79\n",
	} {
		if got := read(text, options{}); got != want {
			t.Errorf("%s: got %.300s", name, got)
		}
	}
}

func TestAHeaderMayChange(t *testing.T) {
	checkReads(t, []readCase{
		{text: "t,a,b\n1,2,3\nt,b,a\n4,5,6\nt,a,b\n7,8,9", want: parts(`{"t":4,"b":5,"a":6} {"t":7,"a":8,"b":9}`)},
		{text: "t,a\n1,2\nt,c,a\ns,V,A\n4,5,6\n", want: parts(`{"t":1,"a":2} {"t":4,"c":5,"a":6}`)},
		{text: "m,a\nx,2\nm,a,b\ny,5,6\n", want: parts(`{"m":"x","a":2} {"m":"y","a":5,"b":6}`)},
		{text: "m,a\nx,2\na,m\n5,y\n", want: parts(`{"m":"x","a":2} {"a":5,"m":"y"}`)},
		{text: "m,s\nx,on\ns,m\noff,y\n", want: parts(`{"m":"x","s":"on"} {"s":"off","m":"y"}`)},
		{text: "t,a\n1,2\nu,b\n3,4\n", want: parts(`!"u,b" is neither a reading`)},
		{text: "t,a\n10:30,2\nTotal,2\n", want: parts(`!"Total,2" is neither a reading`)},
	})
}

func TestDoubtsAreNamedAndOptionsSettleThem(t *testing.T) {
	const text, both = "t,v\nticks,gills\n1,2\n", `{"t":1,"v":2}`
	checkReads(t, []readCase{
		{text: text, want: parts("!line 1", "or line 2", "header_row = 1", "data_row")},
		{text: "m,v\nx,off\ny,2\n", want: parts("!line 1", "header_row")},
		{text: "m,v\nx,off\ny,2\n", format: options{headerRow: 1}, want: parts(`"v":"off"`, `"v":2`)},
		{text: "m,v\nx,1\ny,2\nstat,min,max\nv,1,2\n", want: parts("!line 1", "or line 4")},
		{text: "Logger,T7\nSerial,12\n\nm,v\nx,2\n", want: parts("!line 1", "or line 4")},
		{text: "Logger,T7\nSerial,12\nn,v\n1,2\n", want: parts("!line 1", "or line 3")},
		{text: "#YY,MM\n#yr,mo\n25,3\n", want: parts("!line 1", "or line 2")},
		{text: text, format: options{headerRow: 9}, want: parts("!header_row = 9")},
		{text: "a b c\n1   3 \n", format: options{delimiter: ' '}, want: parts("!the row has 2 cells", "NA")},
	})
	for _, o := range []options{{dataRow: 3}, {headerRow: 1, dataRow: 3}, {columns: []string{"t", "v"}, dataRow: 3}} {
		if got := read(text, o); got != both {
			t.Errorf("%+v: got %s", o, got)
		}
	}
}

func TestReadingsAreNotTakenForOtherRows(t *testing.T) {
	checkReads(t, []readCase{
		{text: "m,v\nA,\nB,2\n", want: parts(`{"m":"A","v":null}`, `"B"`)},
		{text: "m,s,v\nx,off,NA\ny,on,2\n", want: parts(`{"m":"x"`, `"y"`)},
		{text: "m,v\n#1,5\n#A,6\n#B,\nx,off\n", want: parts(`"#1"`, `"#A"`, `"#B"`, `"off"`)},
		{text: "m,s\n\"# 4\",on\n", want: parts(`{"m":"# 4","s":"on"}`)},
		{text: "t,v\n,5\n2,6\n", want: parts(`{"t":null,"v":5}`, `"v":6`)},
		{text: "t,1,2\n5,6,7\n", want: parts(`{"t":5,"1":6,"2":7}`)},
		{text: "s,V\n5,6\n", want: parts(`{"s":5,"V":6}`)},
		{text: "Taken at\n2025-03-09 06:00\n", want: parts(`{"Taken at":"2025-03-09 06:00"}`)},
	})
}
