package abi

// LoadLike is Load with the Config of an actor that came from Load. It returns nil for any other.
func LoadLike(actor Actor, newGuest NewGuest) (Actor, error) {
	a, ok := actor.(*guestActor)
	if !ok {
		return nil, nil
	}
	cfg := a.config
	cfg.Log = nil
	return Load(newGuest, cfg)
}
