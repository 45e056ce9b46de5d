// Files, through E2B's SDK. The argument names a template.
import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { after, describe, test } from 'node:test'

import { FileNotFoundError, InvalidArgumentError } from 'e2b'

import { create, sh, transcript, until } from './envd-client.mjs'

const sandbox = await create(process.argv[2])
const { files } = sandbox
after(() => sandbox.kill())

const paths = (entries) => entries.map((each) => each.path.replace('/home/user/', ''))

describe('files', { concurrency: 4 }, () => {
  test('write and read, in each form', async () => {
    assert.deepEqual(await files.write('new/é.txt', 'héllo'), { name: 'é.txt', type: 'file', path: '/home/user/new/é.txt', metadata: undefined })
    assert.deepEqual([await files.read('~/new/é.txt'), await sh(sandbox, 'cat new/é.txt')], ['héllo', 'héllo'])
    await files.write('new/é.txt', '')
    assert.equal(await files.read('new/é.txt'), '')
    for (const [wrap, options] of [[(blob) => blob, {}], [(blob) => blob.stream(), {}], [(blob) => blob, { gzip: true }]]) {
      const content = randomBytes(700_000)
      await files.write('/tmp/bytes', wrap(new Blob([content])), options)
      assert.ok(content.equals(await files.read('/tmp/bytes', { format: 'bytes', ...options })))
    }
    assert.equal((await new Response(await files.read('/tmp/bytes', { format: 'stream' })).blob()).size, 700_000)
    assert.match(await files.read('/proc/self/status'), /^Name:/)
  })

  test('several at once', async () => {
    const names = ['several/a/one', 'several/say "two"', ...Array.from({ length: 30 }, (_, i) => `several/n/${i}`)]
    assert.deepEqual(paths(await files.writeFiles(names.map((path) => ({ path, data: path })))), names)
    assert.equal(await sh(sandbox, 'cat several/a/one several/say* several/n/29'), 'several/a/oneseveral/say "two"several/n/29')
  })

  test('a write keeps the mode, follows a link, and has metadata', async () => {
    await sh(sandbox, 'touch script locked; chmod 750 script; chmod 444 locked; ln -s script link; ln -s nowhere broken')
    assert.deepEqual((await files.write('script', 'x', { metadata: { Author: 'me' } })).metadata, { author: 'me' })
    assert.deepEqual((await files.getInfo('script')).metadata, { author: 'me' })
    await files.write('link', 'four')
    const { modifiedTime, owner, group, ...info } = await files.getInfo('script')
    assert.deepEqual(info, {
      name: 'script', type: 'file', path: '/home/user/script', size: 4, mode: 0o750, permissions: '-rwxr-x---', symlinkTarget: undefined, metadata: undefined,
    })
    assert.ok(Math.abs(Date.now() - modifiedTime) < 300_000)
    assert.equal(`${owner} ${group}\n`, await sh(sandbox, 'stat -c "%U %G" script'))
    assert.deepEqual([(await files.getInfo('link')).symlinkTarget, (await files.getInfo('broken')).type], ['/home/user/script', 'symlink'])
    await assert.rejects(files.write('locked', 'x'), /permission denied/)
  })

  test('a write that is cut changes nothing', async () => {
    await files.write('cut/kept', 'old')
    let feed
    const body = new ReadableStream({ start: (controller) => (feed = controller).enqueue(randomBytes(300_000)) })
    const writing = assert.rejects(files.write('cut/kept', body))
    await until(async () => (await files.list('cut')).length === 2)
    feed.error(new Error('the source failed'))
    await writing
    await until(async () => (await files.list('cut')).length === 1)
    assert.equal(await files.read('cut/kept'), 'old')
  })

  test('make, list, move and remove', async () => {
    assert.deepEqual([await files.makeDir('tree/a/b'), await files.makeDir('tree/a/b')], [true, false])
    await files.write([{ path: 'tree/a/f', data: 'f' }, { path: 'tree/a.txt', data: '' }], { metadata: { k: 'v' } })
    assert.deepEqual((await files.list('tree')).map((each) => [each.name, each.type]), [['a', 'dir'], ['a.txt', 'file']])
    assert.deepEqual(paths(await files.list('tree', { depth: 2 })), ['tree/a', 'tree/a/b', 'tree/a/f', 'tree/a.txt'])
    assert.equal((await files.rename('tree/a.txt', 'tree/c/b.txt')).path, '/home/user/tree/c/b.txt')
    assert.equal((await files.rename('tree', '/tmp/other/mount')).type, 'dir')
    assert.deepEqual([await files.exists('tree'), await files.read('/tmp/other/mount/a/f'), await files.exists('/tmp/other/mount/a/f/g')], [false, 'f', false])
    assert.deepEqual((await files.getInfo('/tmp/other/mount/a/f')).metadata, { k: 'v' })
    assert.deepEqual(paths(await files.list('/tmp/other')), ['/tmp/other/mount'])
    await files.remove('/tmp/other')
    await files.remove('/tmp/other')
    assert.deepEqual([await files.exists('/tmp/other'), await files.exists('/tmp')], [false, true])
  })

  test('errors name their cause', async () => {
    for (const call of [files.read, files.list, files.getInfo]) await assert.rejects(call.call(files, 'missing'), FileNotFoundError)
    await assert.rejects(files.rename('missing', 'other'), FileNotFoundError)
    await assert.rejects(files.watchDir('missing', () => {}), FileNotFoundError)
    await sh(sandbox, 'mkfifo pipe')
    for (const path of ['/tmp', 'pipe', '/dev/zero', 'a\0b']) {
      await assert.rejects(files.read(path), InvalidArgumentError, path)
      await assert.rejects(files.write(path, 'x'), InvalidArgumentError, path)
    }
    for (const call of [files.list, files.makeDir]) await assert.rejects(call.call(files, '/etc/passwd'), InvalidArgumentError)
    for (const path of ['', '/']) await assert.rejects(files.remove(path), InvalidArgumentError)
    await assert.rejects(files.write('/etc/new', randomBytes(2 << 20)), /403.*\/etc\/new.*only scratch/)
    await assert.rejects(files.read('/etc/passwd', { user: 'root' }), /runs nothing as "root"/)
    await assert.rejects(files.list('/etc', { user: 'root' }), /runs nothing as "root"/)
    await sh(sandbox, 'truncate -s 5G /tmp/sparse')
    await assert.rejects(files.read('/tmp/sparse'), /413.*at most 4 GiB/)
  })

  test('watch', async () => {
    await files.makeDir('watched/old')
    const [flat, deep] = [transcript(), transcript()]
    const handles = [
      await files.watchDir('watched', (e) => flat.add(`${e.type} ${e.name}\n`)),
      await files.watchDir('watched', (e) => deep.add(`${e.type} ${e.name} ${e.entry?.size}\n`), { recursive: true, includeEntry: true }),
    ]
    await files.write('watched/a', '1')
    await files.write('watched/a', '12')
    await deep.shows(/^write a 2$/m)
    await sh(sandbox, 'cd watched; chmod 600 a; mv a b; rm b; echo > old/c; mkdir -p new/er; echo > new/er/d')
    await flat.shows(/create new\n/)
    assert.equal(flat.text, 'create a\nwrite a\nwrite a\nchmod a\nrename a\ncreate b\nremove b\ncreate new\n')
    await deep.shows(/^write old\/c 1$[^]*^write new\/er\/d 1$/m)
    await sh(sandbox, 'cd watched; mv new moved; echo x >> moved/er/d')
    await deep.shows(/^write moved\/er\/d 3$/m)
    for (const handle of handles) await handle.stop()
  })

  test('a watch ends with its folder', async () => {
    await files.makeDir('doomed')
    const ended = transcript()
    await files.watchDir('doomed', () => {}, { onExit: (error) => ended.add(`${error}`) })
    await files.remove('doomed')
    await ended.shows(/no such file/)
  })
})
