package app

// Err returns the error that ended this version, or nil if it has not ended or has ended well.
func (l *Live) Err() error {
	if !l.Ended() {
		return nil
	}
	return l.err
}
