package profiles

import "github.com/google/pprof/profile"

// frameSet adds to a profile frames that have a name but no address, each once.
type frameSet struct {
	profile   *profile.Profile
	lastID    uint64 // of any location, function or mapping
	locations map[[2]string]*profile.Location
	mappings  map[string]*profile.Mapping
}

func newFrameSet(p *profile.Profile) *frameSet {
	s := &frameSet{profile: p, locations: map[[2]string]*profile.Location{}, mappings: map[string]*profile.Mapping{}}
	for _, location := range p.Location {
		s.lastID = max(s.lastID, location.ID)
	}
	for _, function := range p.Function {
		s.lastID = max(s.lastID, function.ID)
	}
	for _, mapping := range p.Mapping {
		s.lastID = max(s.lastID, mapping.ID)
	}
	return s
}

// location returns the frame of a function. Its binary may be empty.
func (s *frameSet) location(name, binary string) *profile.Location {
	key := [2]string{name, binary}
	if location := s.locations[key]; location != nil {
		return location
	}
	s.lastID++
	if binary != "" && s.mappings[binary] == nil {
		s.mappings[binary] = &profile.Mapping{ID: s.lastID, File: binary, HasFunctions: true}
		s.profile.Mapping = append(s.profile.Mapping, s.mappings[binary])
	}
	function := &profile.Function{ID: s.lastID, Name: name}
	location := &profile.Location{ID: s.lastID, Mapping: s.mappings[binary], Line: []profile.Line{{Function: function}}}
	s.profile.Function = append(s.profile.Function, function)
	s.profile.Location = append(s.profile.Location, location)
	s.locations[key] = location
	return location
}
