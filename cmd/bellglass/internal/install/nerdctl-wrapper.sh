#!/bin/sh
# Written by `bellglass install --default`; `bellglass uninstall` removes it.
# It puts --runtime right after `run` or `create`, so that your own --runtime,
# coming later, still wins. Under systemd, the runtime's full name would draw a
# warning from nerdctl at each run.
next='command'
for word do
	shift
	set -- "$@" "$word"
	case $next in
	rest) continue ;;
	namespace) next='command' && continue ;;
	esac
	case $word in
	run | create) next=rest && set -- "$@" --runtime bellglass.v1 ;;
	-n | --namespace) next=namespace ;;
	container | -*=* | --debug | --debug-full | --experimental | --insecure-registry) next='command' ;;
	-*) next=value ;;
	*) if [ $next = value ]; then next='command'; else next=rest; fi ;;
	esac
done
exec @NERDCTL@ "$@"
