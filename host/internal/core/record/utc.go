package record

import "time"

// readUTC is a short cut for the spelling that most devices use, 2024-01-31T08:00:00.123Z,
// in the years 1970 to 2199. It is false for all else, which the full parser then judges.
func readUTC(text []byte) (ns int64, ok bool) {
	const seconds = len("2006-01-02T15:04:05")
	last := len(text) - 1
	if last < seconds || text[last] != 'Z' || text[4] != '-' || text[7] != '-' || text[10] != 'T' ||
		text[13] != ':' || text[16] != ':' {
		return 0, false
	}
	// A pair that is not two digits reads as too large for any part of a time.
	pair := func(at int) int {
		tens, ones := text[at]-'0', text[at+1]-'0'
		if tens > 9 || ones > 9 {
			return 1000
		}
		return int(tens)*10 + int(ones)
	}
	century, year, month, day, hour, minute, second := pair(0), pair(2), pair(5), pair(8), pair(11), pair(14), pair(17)
	if year > 99 || month < 1 || month > 12 || day < 1 || day > int(shortestMonth[month]) ||
		hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	if year += century * 100; year < 1970 || year > 2199 {
		return 0, false
	}
	nanos := 0
	if last > seconds {
		fraction := text[seconds+1 : last]
		if text[seconds] != '.' || len(fraction) == 0 || len(fraction) > 9 {
			return 0, false
		}
		for _, digit := range fraction {
			if digit-'0' > 9 {
				return 0, false
			}
			nanos = nanos*10 + int(digit-'0')
		}
		for range 9 - len(fraction) {
			nanos *= 10
		}
	}
	// With years that start in March, a leap day is the last of its year.
	if month -= 3; month < 0 {
		month, year = month+12, year-1
	}
	const daysTo1970 = 719468
	days := year*365 + year/4 - year/100 + year/400 + (153*month+2)/5 + day - 1 - daysTo1970
	return (int64(days)*86400+int64(hour*3600+minute*60+second))*1e9 + int64(nanos), true
}

var shortestMonth = [...]uint8{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// AppendTime appends a time as RFC 3339 in UTC, with the digits that it needs.
func AppendTime(dst []byte, ns int64) []byte {
	t := time.Unix(0, ns).UTC()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	const longest = "2006-01-02T15:04:05.999999999Z"
	start := len(dst)
	dst = append(dst, longest...)
	text := (*[len(longest)]byte)(dst[start:])
	put := func(at int, n uint32) { text[at], text[at+1] = byte('0'+n/10), byte('0'+n%10) }
	put(0, uint32(year)/100)
	put(2, uint32(year)%100)
	put(5, uint32(month))
	put(8, uint32(day))
	put(11, uint32(hour))
	put(14, uint32(minute))
	put(17, uint32(second))
	end := 19
	if nanos := uint32(t.Nanosecond()); nanos != 0 {
		for end++; nanos != 0; end, nanos = end+1, nanos%1e8*10 {
			text[end] = byte('0' + nanos/1e8)
		}
	}
	text[end] = 'Z'
	return dst[:start+end+1]
}
