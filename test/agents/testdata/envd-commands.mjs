// Commands and terminals, through E2B's SDK. The arguments name a template with bash, and one without.
import assert from 'node:assert/strict'
import { createHash, randomBytes } from 'node:crypto'
import { after, describe, test } from 'node:test'

import { CommandExitError, InvalidArgumentError, NotFoundError, TimeoutError } from 'e2b'

import { create, sh, transcript, until } from './envd-client.mjs'

const [withBash, withoutBash] = process.argv.slice(2)
const sandbox = await create(withBash, { envs: { FROM_CREATE: 'a', BOTH: 'create' } })
const { commands, pty } = sandbox
after(() => sandbox.kill())

const isListed = async (pid) => (await commands.list()).some((each) => each.pid === pid)
const isAlive = async (pid) => (await sh(sandbox, `kill -0 ${pid} 2>/dev/null && echo yes || echo no`)) === 'yes\n'

describe('commands', { concurrency: 4 }, () => {
  test('streams and status', async () => {
    assert.ok(await sandbox.isRunning())
    const [out, errors] = [transcript(), transcript()]
    const failure = await commands.run('echo héllo; echo oops >&2; exit 3', { onStdout: out.add, onStderr: errors.add }).catch((e) => e)
    assert.ok(failure instanceof CommandExitError, failure)
    assert.deepEqual([failure.exitCode, failure.error, out.text, errors.text], [3, 'exit status 3', 'héllo\n', 'oops\n'])
    assert.equal(await sh(sandbox, 'cat; seq 50000'), Array.from({ length: 50000 }, (_, i) => `${i + 1}\n`).join(''))
  })

  test('home, folder and variables', async () => {
    assert.equal(await sh(sandbox, 'mkdir sub; echo $PWD $HOME $FROM_CREATE $BOTH', { envs: { BOTH: 'own' } }), '/home/user /home/user a own\n')
    for (const cwd of ['sub', '~/sub', '/home/user/sub']) assert.equal(await sh(sandbox, 'pwd', { cwd }), '/home/user/sub\n')
    await assert.rejects(commands.run('true', { cwd: '/missing' }), (e) => e instanceof InvalidArgumentError && /\/missing/.test(e.message))
    await assert.rejects(commands.run('true', { envs: { BELLGLASS_TIMEOUT: '1s' } }), InvalidArgumentError)
  })

  test('a login shell keeps PATH, which /etc/profile replaces', async () => {
    const [kept, replaced] = (await sh(sandbox, 'echo $PATH; HOME=/tmp bash -lc "echo \\$PATH"', { envs: { PATH: '/opt/tool:/usr/bin:/bin' } })).split('\n')
    assert.match(kept, /^\/opt\/tool:/)
    assert.doesNotMatch(replaced, /tool/)
  })

  test('nothing runs as root', async () => {
    assert.equal(await sh(sandbox, 'id -u', { user: 'user' }), '1001\n')
    await assert.rejects(commands.run('id -u', { user: 'root' }), /runs nothing as "root"/)
  })

  test('background, list and kill', async () => {
    const [line, out] = ['timeout 600 sleep 600 & echo $$ $!; wait', transcript()]
    const handle = await commands.run(line, { background: true, onStdout: out.add, envs: { MARK: '1' }, cwd: '/tmp' })
    await out.shows(/\n/)
    const [shell, child] = out.text.split(' ').map(Number)
    assert.equal(handle.pid, shell)
    const given = { E2B_SANDBOX: 'true', E2B_SANDBOX_ID: sandbox.sandboxId, E2B_TEMPLATE_ID: withBash }
    assert.deepEqual((await commands.list()).find((each) => each.pid === shell), {
      pid: shell, cmd: '/bin/bash', args: ['-l', '-c', line], envs: { ...given, BOTH: 'create', FROM_CREATE: 'a', MARK: '1' }, cwd: '/tmp',
    })
    assert.deepEqual([await isAlive(child), await handle.kill(), await isListed(shell), await commands.kill(shell)], [true, true, false, false])
    await assert.rejects(handle.wait(), { exitCode: -1, error: 'signal: killed' })
    await until(async () => !(await isAlive(child)))
    assert.equal(await commands.kill(1), false)
    await assert.rejects(commands.connect(shell), NotFoundError)
  })

  test('input and its end', async () => {
    const handle = await commands.run('sha256sum', { background: true, stdin: true })
    const input = randomBytes(2 << 20)
    await commands.sendStdin(handle.pid, input)
    await handle.sendStdin('more')
    await handle.closeStdin()
    assert.equal((await handle.wait()).stdout, createHash('sha256').update(input).update('more').digest('hex') + '  -\n')
  })

  test('input that is not read holds up nothing else', async () => {
    const deaf = await commands.run('sleep 600', { background: true, stdin: true })
    await assert.rejects(deaf.sendStdin(Buffer.alloc(5 << 20)), /larger than 4 MiB/)
    const stuck = assert.rejects(deaf.sendStdin(Buffer.alloc(2 << 20)))
    const closed = await commands.run('sleep 600', { background: true })
    await assert.rejects(closed.sendStdin('x'), /without input/)
    assert.deepEqual([await closed.kill(), await deaf.kill()], [true, true])
    await stuck
  })

  test('reconnect, twice at once', async () => {
    const first = await commands.run('read line; echo got $line; exit 4', { background: true, stdin: true })
    await first.disconnect()
    const handles = [await commands.connect(first.pid), await commands.connect(first.pid)]
    await commands.sendStdin(first.pid, 'it\n')
    for (const handle of handles) await assert.rejects(handle.wait(), { exitCode: 4, stdout: 'got it\n' })
  })

  test('the time limit ends a command', async () => {
    await assert.rejects(commands.run('sleep 611', { timeoutMs: 1500 }), TimeoutError)
    await until(async () => !(await commands.list()).some((each) => each.args.includes('sleep 611')))
  })

  test('what a command leaves behind runs on, and may write', async () => {
    assert.equal(await sh(sandbox, '(until [ -e /tmp/go ]; do sleep 0.1; done; echo late; touch /tmp/lived) & echo now'), 'now\n')
    await sh(sandbox, 'touch /tmp/go; until [ -e /tmp/lived ]; do sleep 0.1; done')
  })

  test('a command is listed once among the processes', async () => {
    const handle = await commands.run('sleep 622.5', { background: true })
    assert.equal(await sh(sandbox, 'grep -l "622[.]5" /proc/[0-9]*/cmdline 2>/dev/null; true'), `/proc/${handle.pid}/cmdline\n`)
    await handle.kill()
  })

  test('a terminal', async () => {
    const [screen, later] = [transcript(), transcript()]
    const handle = await pty.create({ cols: 90, rows: 30, onData: screen.add, timeoutMs: 0 })
    const type = (text) => pty.sendInput(handle.pid, Buffer.from(text))
    await type('stty size; echo $TERM\n')
    await screen.shows(/30 90\r\nxterm-256color/)
    await type('sh -c \'trap "stty size" WINCH; echo wait$((1+1)); while sleep 0.1; do :; done\'\n')
    await screen.shows(/wait2/)
    await pty.resize(handle.pid, { cols: 100, rows: 40 })
    await screen.shows(/40 100/)
    await handle.disconnect()
    const again = await pty.connect(handle.pid, { onData: later.add })
    await type('\x03')
    await later.shows(/\$ $/)
    await type('exit 5\n')
    await assert.rejects(again.wait(), { exitCode: 5 })

    const doomed = await pty.create({ cols: 80, rows: 24, onData() {} })
    assert.deepEqual([await pty.kill(doomed.pid), await pty.kill(doomed.pid)], [true, false])
  })

  test('an image with no bash', async (t) => {
    const small = await create(withoutBash)
    t.after(() => small.kill())
    assert.equal(await sh(small, '[ -e /bin/bash ] || pwd'), '/home/user\n')
  })
})
