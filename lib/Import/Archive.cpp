//===- Archive.cpp - The zip file around a program ------------------------===//

#include "Archive.h"

#include "symshape/Import/Import.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CRC.h"

#include <sys/mman.h>
#include <zip.h>

using namespace llvm;

namespace symshape {

/// Deflate cannot do better, so a larger claim is damage.
static constexpr uint64_t kMaxCompressionRatio = 1100;

static constexpr StringLiteral kAdvice =
    "save the model with torch.export.save of PyTorch 2.9 or later, not "
    "torch.save or torch.jit.save";

void releasePages(const MemoryBuffer &file) {
  // LLVM's own call for this is one that glibc ignores.
  if (file.getBufferKind() == MemoryBuffer::MemoryBuffer_MMap)
    madvise(const_cast<char *>(file.getBufferStart()), file.getBufferSize(),
            MADV_DONTNEED);
}

Expected<Archive> Archive::open(MemoryBuffer &file) {
  zip_error_t error;
  zip_error_init(&error);
  scope_exit release([&] { zip_error_fini(&error); });
  zip_source_t *source = zip_source_buffer_create(
      file.getBufferStart(), file.getBufferSize(), /*freep=*/0, &error);
  zip_t *opened =
      source ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  if (!opened) {
    zip_source_free(source);
    if (!file.getBuffer().starts_with("PK"))
      return createStringError(Twine("not a .pt2 archive; ") + kAdvice);
    return createStringError(Twine("not a complete .pt2 archive: ") +
                             zip_error_strerror(&error));
  }

  Archive archive;
  archive.file = &file;
  archive.source = source;
  archive.handle.reset(opened, zip_discard);
  for (zip_int64_t entry : seq(zip_get_num_entries(opened, 0))) {
    StringRef name = zip_get_name(opened, entry, 0);
    if (name.consume_back(kGraphPath)) {
      archive.root = name;
      if (Error mismatch = archive.expect("archive_version", "0"))
        return mismatch;
      if (Error mismatch = archive.expect("byteorder", "little"))
        return mismatch;
      return archive;
    }
  }
  return createStringError("the archive has no " + kGraphPath + "; " + kAdvice);
}

Error Archive::expect(StringRef path, StringRef wanted) const {
  Expected<mlir::AsmResourceBlob> blob = read(path);
  if (!blob)
    return blob.takeError();
  StringRef found(blob->getData().data(), blob->getData().size());
  if (found == wanted)
    return Error::success();
  return createStringError("the archive's " + path + " is '" +
                           found.take_front(20) + "', but only '" + wanted +
                           "' can be read");
}

Expected<mlir::AsmResourceBlob> Archive::read(const Twine &path) const {
  std::string name = (root + path).str();
  auto failure = [&](const char *reason) {
    return createStringError("cannot read " + path + ": " + reason);
  };
  zip_stat_t status;
  if (zip_stat(handle.get(), name.c_str(), 0, &status) != 0)
    return failure(zip_strerror(handle.get()));
  if (status.size / kMaxCompressionRatio > status.comp_size)
    return failure("its recorded size is damaged");
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(
      zip_fopen_index(handle.get(), status.index, 0), zip_fclose);
  if (!entry)
    return failure(zip_strerror(handle.get()));

  char extra = 0;
  if (status.comp_method == ZIP_CM_STORE &&
      zip_fread(entry.get(), &extra, 1) == 1) {
    // libzip tells where an entry starts only by reading from it.
    StringRef data =
        file->getBuffer().substr(zip_source_tell(source) - 1, status.size);
    bool isWhole = data.size() == status.size &&
                   crc32(arrayRefFromStringRef(data)) == status.crc;
    releasePages(*file);
    if (!isWhole)
      return failure("CRC error");
    return mlir::UnmanagedAsmResourceBlob::allocateWithAlign(
        {data.data(), data.size()}, 1);
  }

  mlir::AsmResourceBlob blob = mlir::HeapAsmResourceBlob::allocate(
      status.size, alignof(std::max_align_t));
  // The checksum is verified by the read that finds the end.
  if (zip_fread(entry.get(), blob.getMutableData().data(), status.size) !=
          static_cast<zip_int64_t>(status.size) ||
      zip_fread(entry.get(), &extra, 1) != 0)
    return failure(zip_file_strerror(entry.get()));
  return blob;
}

} // namespace symshape
