package main

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// promises lists what a caller can rely on. Each field and method has a line of
// its own, so a struct can grow. An interface is one line, since a new method
// breaks those who implement it.
func promises(pkg *types.Package) []string {
	// A type may move to another package, if an alias keeps its name here.
	spell := strings.NewReplacer(aliases(pkg)...).Replace
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, spell(fmt.Sprintf(format, args...))) }
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			add("const %s %s = %s", name, object.Type(), object.Val().ExactString())
		case *types.Var:
			add("var %s %s", name, object.Type())
		case *types.Func:
			add("func %s%s", name, signature(object.Signature()))
		case *types.TypeName:
			if structure, ok := object.Type().Underlying().(*types.Struct); ok {
				add("type %s struct", name)
				for i := range structure.NumFields() {
					if field := structure.Field(i); field.Exported() {
						add("type %s field %s", name, strings.TrimSpace(fmt.Sprint(field.Name(), " ", fieldType(field), " ", structure.Tag(i))))
					}
				}
			} else {
				add("type %s %s", name, object.Type().Underlying())
			}
			for receiver, typ := range map[string]types.Type{name: object.Type(), "*" + name: types.NewPointer(object.Type())} {
				for method := range types.NewMethodSet(typ).Methods() {
					if method := method.Obj().(*types.Func); method.Exported() {
						add("method (%s) %s%s", receiver, method.Name(), signature(method.Signature()))
					}
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// aliases pairs the full names of types with those that the package's users write.
func aliases(pkg *types.Package) []string {
	pairs := []string{pkg.Path() + ".", ""}
	// Backwards, so that a name is tried before any that it begins with.
	for _, name := range slices.Backward(pkg.Scope().Names()) {
		if alias, ok := pkg.Scope().Lookup(name).Type().(*types.Alias); ok && alias.Obj().Name() == name && alias.Obj().Exported() {
			if target, ok := types.Unalias(alias).(*types.Named); ok {
				pairs = append(pairs, target.String(), name)
			}
		}
	}
	return pairs
}

func fieldType(field *types.Var) string {
	if function, ok := field.Type().(*types.Signature); ok {
		return "func" + signature(function)
	}
	return field.Type().String()
}

// signature leaves out the names of parameters, which no caller can depend on.
func signature(s *types.Signature) string {
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for variable := range tuple.Variables() {
			variables = append(variables, types.NewParam(0, nil, "", variable.Type()))
		}
		return types.NewTuple(variables...)
	}
	return strings.TrimPrefix(types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic()).String(), "func")
}
