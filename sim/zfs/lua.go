package zfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/sledctl/sledctl/sim/tool"
)

// interpreter is gopher-lua, a Lua 5.1 with floats, brought near to the kernel's: 5.2 with
// 64-bit integers, few libraries, no pcall, and limits. What would differ is refused.
type interpreter struct {
	// Context lets the interpreter be its state's context, whose Done is called before each instruction.
	context.Context
	state *lua.LState
	// instructions are those left, and untilWeighing those before memory is next estimated.
	instructions, untilWeighing, memory uint64
	// stopped is why the program was ended from outside.
	stopped error
}

const kernelGlobals = "_G,assert,collectgarbage,error,getmetatable,ipairs,next,pairs,rawequal,rawget,rawset,select,setmetatable," +
	"tonumber,tostring,type,string,table"

func newInterpreter(instructions, memory uint64) *interpreter {
	state := lua.NewState(lua.Options{SkipOpenLibs: true, RegistryMaxSize: 1 << 20})
	in := &interpreter{Context: context.Background(), state: state, instructions: instructions, memory: memory}
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenString, lua.OpenTable} {
		state.Push(state.NewFunction(open))
		state.Call(0, 0)
	}
	globals := state.G.Global
	table, text := globals.RawGetString("table").(*lua.LTable), globals.RawGetString("string").(*lua.LTable)
	table.RawSetString("unpack", globals.RawGetString("unpack"))
	table.RawSetString("concat", state.NewFunction(asString(table.RawGetString("concat").(*lua.LFunction).GFunction)))
	table.RawSetString("getn", lua.LNil)
	table.RawSetString("maxn", lua.LNil)
	text.RawSetString("gfind", lua.LNil)
	globals.ForEach(func(name, _ lua.LValue) {
		if !inList(kernelGlobals, name.String()) {
			globals.RawSet(name, lua.LNil)
		}
	})
	state.SetFuncs(globals, map[string]lua.LGFunction{"tonumber": in.toInteger, "rawlen": in.unmodelled("rawlen")})
	table.RawSetString("pack", state.NewFunction(in.unmodelled("table.pack")))
	coroutine := state.NewTable()
	state.SetMetatable(coroutine, in.module(map[string]lua.LGFunction{"__index": in.unmodelled("coroutine")}))
	globals.RawSetString("coroutine", coroutine)
	state.SetContext(in)
	return in
}

// asString fixes table.concat, which in gopher-lua leaves a lone number a number.
func asString(function lua.LGFunction) lua.LGFunction {
	return func(state *lua.LState) int {
		results := function(state)
		state.Replace(-1, lua.LString(state.Get(-1).String()))
		return results
	}
}

// toInteger is tonumber, which knows no fractions and wraps around at 64 bits.
func (in *interpreter) toInteger(state *lua.LState) int {
	text, base := strings.TrimSpace(state.CheckAny(1).String()), state.OptInt(2, 10)
	if digits, ok := strings.CutPrefix(strings.ToLower(text), "0x"); ok && state.GetTop() == 1 {
		text, base = digits, 16
	}
	if base < 2 || base > 36 {
		state.ArgError(2, "base out of range")
	}
	result := lua.LNil
	if n, ok := new(big.Int).SetString(text, base); ok {
		result = lua.LNumber(int64(n.And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()))
	}
	state.Push(result)
	return 1
}

// Done charges the program for one instruction.
func (in *interpreter) Done() <-chan struct{} {
	if in.untilWeighing == 0 {
		in.weigh()
	}
	if in.instructions == 0 {
		in.stopped = errProgram("Channel program timed out.")
	}
	if in.instructions, in.untilWeighing = in.instructions-1, in.untilWeighing-1; in.stopped == nil {
		return nil
	}
	done := make(chan struct{})
	close(done)
	return done
}

// Err is why Done is closed.
func (in *interpreter) Err() error { return in.stopped }

// weigh estimates the memory of all that the program can reach, by the sizes of the kernel's objects.
func (in *interpreter) weigh(left ...lua.LValue) {
	const stringBytes, tableBytes, entryBytes = 32, 64, 40
	var total, visited uint64
	seen := map[lua.LValue]bool{}
	left = append(left, in.state.G.Global)
	for level := 0; ; level++ {
		frame, ok := in.state.GetStack(level)
		if !ok {
			break
		}
		for i := 1; ; i++ {
			name, value := in.state.GetLocal(frame, i)
			if name == "" {
				break
			}
			left = append(left, value)
		}
	}
	for ; len(left) > 0; visited++ {
		value := left[len(left)-1]
		left = left[:len(left)-1]
		if text, ok := value.(lua.LString); ok && !seen[text] {
			seen[text], total = true, total+stringBytes+uint64(len(text))
		} else if table, ok := value.(*lua.LTable); ok && !seen[table] {
			seen[table], total = true, total+tableBytes
			table.ForEach(func(key, value lua.LValue) { left, total = append(left, key, value), total+entryBytes })
		}
	}
	// Weighing takes a bounded share of the program's time.
	if in.untilWeighing = 4 * visited; total > in.memory {
		in.stopped = errProgram("Memory limit exhausted.")
	}
}

// needsFloats reports whether a function could make a fraction, where the kernel would not.
func needsFloats(function *lua.FunctionProto) bool {
	const opcodeShift = 26
	return slices.ContainsFunc(function.FunctionPrototypes, needsFloats) ||
		slices.ContainsFunc(function.Code, func(code uint32) bool { return int(code>>opcodeShift) == lua.OP_DIV }) ||
		slices.ContainsFunc(function.Constants, func(constant lua.LValue) bool {
			n, ok := constant.(lua.LNumber)
			return ok && float64(n) != math.Trunc(float64(n))
		})
}

// run runs a script with the table {argv = args} as its argument.
func (in *interpreter) run(script []byte, args []string) (nvlist, error) {
	main, err := in.state.Load(bytes.NewReader(script), `[string "channel program"]`)
	if err != nil {
		return nil, errProgram(strings.TrimSpace(err.Error()))
	} else if needsFloats(main.Proto) {
		return nil, tool.NotModelled("division or a fraction in a channel program")
	}
	argument := in.state.NewTable()
	argument.RawSetString("argv", in.array(args))
	in.state.Push(main)
	in.state.Push(argument)
	err = in.state.PCall(1, lua.MultRet, nil)
	if err == nil {
		in.weigh(in.state.Get(-1))
	}
	switch raised, _ := errors.AsType[*lua.ApiError](err); {
	case in.stopped != nil:
		return nil, in.stopped
	case raised != nil:
		return nil, errProgram(raised.Object.String() + "\n" + raised.StackTrace)
	case in.state.GetTop() > 1:
		return nil, errProgram("Multiple return values not supported")
	case in.state.GetTop() == 0:
		return nil, nil
	}
	returned, err := newPair("return", in.state.Get(1), 0)
	return nvlist{returned}, err
}

// raise ends the program with a Lua error.
func (in *interpreter) raise(message string) { in.state.RaiseError("%s", message) }

// refuse ends the program for something that illumos supports and the simulator does not.
func (in *interpreter) refuse(what string) {
	in.stopped = tool.NotModelled("%s in a channel program", what)
	in.raise(what)
}

func (in *interpreter) unmodelled(name string) lua.LGFunction {
	return func(*lua.LState) int { in.refuse(name); return 0 }
}

func (in *interpreter) module(functions map[string]lua.LGFunction) *lua.LTable {
	return in.state.SetFuncs(in.state.NewTable(), functions)
}

func (in *interpreter) array(texts []string) *lua.LTable {
	table := in.state.NewTable()
	for _, text := range texts {
		table.Append(lua.LString(text))
	}
	return table
}

func (in *interpreter) push(results []lua.LValue) int {
	for _, result := range results {
		in.state.Push(result)
	}
	return len(results)
}

// withStrings makes a function that takes exactly count strings, one by one or in a table.
func (in *interpreter) withStrings(count int, call func(args []string) []lua.LValue) lua.LGFunction {
	return func(state *lua.LState) int {
		argument, given := state.Get, state.GetTop()
		if table, ok := state.Get(1).(*lua.LTable); ok && given == 1 {
			if table.RawGetString("defer") != lua.LNil {
				in.refuse("defer")
			}
			argument, given = table.RawGetInt, 0
			table.ForEach(func(_, _ lua.LValue) { given++ })
		}
		if given > count {
			in.raise("too many positional arguments")
		} else if given < count {
			in.raise("too few arguments")
		}
		args := make([]string, count)
		for i := range args {
			text, ok := argument(i + 1).(lua.LString)
			if !ok {
				in.raise(fmt.Sprintf("arg %d wrong type (is '%s', expected 'string')", i+1, argument(i+1).Type()))
			}
			args[i] = string(text)
		}
		return in.push(call(args))
	}
}

// iterator is what a `for ... in` takes. It skips an item for which results returns nothing.
func iterator[T any](in *interpreter, items []T, results func(T) []lua.LValue) []lua.LValue {
	return []lua.LValue{in.state.NewFunction(func(*lua.LState) int {
		var next []lua.LValue
		for ; next == nil && len(items) > 0; items = items[1:] {
			next = results(items[0])
		}
		return in.push(next)
	})}
}
