package tool

import "strings"

// Option is one parsed option letter and its argument, if it takes one.
type Option struct {
	Letter byte
	Value  string
}

// Options are a command line's options, in the order given.
type Options []Option

// Has reports whether the option was given.
func (o Options) Has(letter byte) bool { return len(o.Values(letter)) > 0 }

// Value returns the option's last argument, or "".
func (o Options) Value(letter byte) string {
	values := o.Values(letter)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// Values returns the argument of each use of the option.
func (o Options) Values(letter byte) []string {
	var values []string
	for _, option := range o {
		if option.Letter == letter {
			values = append(values, option.Value)
		}
	}
	return values
}

// OptionError is an unknown option, or one that lacks its argument. Its text
// is libc's, without the leading "name: ".
type OptionError struct {
	Letter          byte
	MissingArgument bool
}

func (e *OptionError) Error() string {
	if e.MissingArgument {
		return "option requires an argument -- " + string(e.Letter)
	}
	return "illegal option -- " + string(e.Letter)
}

// Getopt parses args as illumos's getopt(3C) does with a spec such as "Hpo:".
// Unlike GNU's, it stops at the first operand. The error is an *OptionError.
func Getopt(args []string, spec string) (options Options, operands []string, err error) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		word := args[0]
		args = args[1:]
		if word == "--" {
			break
		}
		for i := 1; i < len(word); i++ {
			letter := word[i]
			at := strings.IndexByte(spec, letter)
			if at < 0 || letter == ':' {
				return nil, nil, &OptionError{Letter: letter}
			}
			if !strings.HasPrefix(spec[at+1:], ":") {
				options = append(options, Option{Letter: letter})
				continue
			}
			value := word[i+1:]
			if value == "" {
				if len(args) == 0 {
					return nil, nil, &OptionError{Letter: letter, MissingArgument: true}
				}
				value, args = args[0], args[1:]
			}
			options = append(options, Option{Letter: letter, Value: value})
			break
		}
	}
	return options, args, nil
}
